/** The State panel: variables, inference after inference. */

import { useLayoutEffect, useState } from "preact/hooks";
import type { App } from "../app";
import { Fact, Field, Link, Note, Problem, problems, Section, Segments } from "../controls";
import { useAnswer, useApp, useEventCount } from "../hooks";
import type { Element as Place, VariableInfo, View } from "../messages";
import type { Params } from "../source";
import { count, numberText, plural, quantity } from "../words";
import { Heatmap } from "./heatmap";
import { Plot } from "./plot";
import { SaveTensor } from "./save-tensor";
import { VariableList } from "./variable-list";

type Side = Params<"state_slice">["side"];
type Moment = Awaited<ReturnType<typeof loadMoment>>;
type Picking = { moment: Moment; pick(inference: number): void };

const SIDES: [Side][] = [["now"], ["read"], ["written"], ["difference"]];

/** The variables after one inference, or with null, after the latest. */
async function loadMoment(app: App, picked: number | null) {
  const moment = await app.ask("state_moment", { inference: picked });
  const isLatest = picked === null || picked >= moment.count;
  // In maps, since a variable may be named like a member of every object.
  const holdings = new Map(Object.entries(moment.variables));
  const firstNonfinite = new Map(Object.entries(moment.first_nonfinite));
  return { ...moment, holdings, firstNonfinite, isLatest, inference: isLatest ? moment.count - 1 : picked };
}

async function loadVariables(app: App): Promise<VariableInfo[]> {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const variables = await app.ask("state_variables", { graph: app.step.graph });
  return variables.sort((a, b) => compare(a.name, b.name));
}

export function StatePanel() {
  const app = useApp();
  const [picked, setPicked] = useState<number | null>(null); // Null follows the latest inference.
  const [side, setSide] = useState<Side>("now");
  const [name, setName] = useState<string>();
  const [nonfinite, setNonfinite] = useState<{ name: string; inference: number; place: Place | null }>();
  const changes = [app.history, useEventCount("runner")];
  const [stops] = useAnswer(!app.live && (() => app.ask("state_stops")), []); // The inferences that a page has.
  const [variables] = useAnswer(() => loadVariables(app), [app.step.graph]);
  const [moment] = useAnswer(() => loadMoment(app, picked), [picked, ...changes], { interim: true });
  const [watched = []] = useAnswer(() => app.ask("watched", { graph: app.step.graph }), changes);
  const selected = variables?.find(({ nodes }) => nodes.some(([node]) => node === app.selectedNode));
  useLayoutEffect(() => selected && setName(selected.name), [app.selection, selected?.name]);
  useLayoutEffect(() => void (moment && (picked ?? 0) >= moment.count && setPicked(null)), [moment]);
  if (!variables || !moment) return null;

  const { holdings, isLatest } = moment;
  const chosen = variables.find((each) => each.name === name) ?? variables.at(0);
  const pick = (inference: number) => {
    const kept = stops?.find((each) => each >= inference) ?? inference;
    setPicked(kept >= moment.count - 1 ? null : Math.max(kept, 0));
  };
  const showNonfinite = (name: string, inference: number) => {
    setSide("written");
    pick(inference);
    setNonfinite({ name, inference, place: moment.origin_element && { ...moment.origin_element } });
    if (variables.some((each) => each.name === name)) setName(name);
  };
  const shownSide = !moment.count ? "now" : side === "now" && !isLatest ? "written" : side;
  const showSide = (side: Side) => {
    setSide(side);
    if (side === "now") setPicked(null);
  };
  const inference = shownSide === "now" ? null : moment.inference;
  const found =
    nonfinite?.name === moment.origin && nonfinite.inference === moment.inference ? nonfinite : null;
  const isOutput = found && !variables.some((each) => each.name === found.name);
  const values = (name: string, inference: number | null, side: Side) => (
    <>
      <Heatmap
        load={(view: View | null) => app.ask("state_slice", { name, inference, side, view })}
        inputs={[name, moment, side]}
        subject={name}
        marked={found?.name === name ? found.place : null}
      />
      <SaveTensor name={name} part={(start) => app.ask("state_file", { name, inference, side, start })} />
    </>
  );
  const watchedLink = ([name, value]: [string, number]) => (
    <Link onClick={() => [app.show({ value }), app.emit("panel", "Node")]}>{name}</Link>
  );
  return (
    <>
      {app.live && <RunButtons moment={moment} followLatest={() => setPicked(null)} />}
      {moment.count > 0 && <Timeline inference={picked ?? moment.count - 1} {...{ moment, stops, pick }} />}
      <FirstNonfinite moment={moment} show={showNonfinite} />
      {isOutput && (
        <Section title={`Output ${found.name}`}>{values(found.name, found.inference, "written")}</Section>
      )}
      {!app.live && <LeftOut />}
      {chosen ? (
        <>
          <VariableList
            {...{ variables, holdings }}
            followsLatest={isLatest}
            chosen={chosen.name}
            choose={setName}
          />
          {moment.count > 0 && <Segments choices={SIDES} chosen={shownSide} choose={showSide} />}
          {values(chosen.name, inference, shownSide)}
          <Plots name={chosen.name} {...{ moment, pick, changes }} />
          <VariableFacts moment={moment} variable={chosen} />
        </>
      ) : (
        <Note>This graph has no variables.</Note>
      )}
      <Section title="Watched">{watched.map(watchedLink)}</Section>
    </>
  );
}

/** What an exported page had no room for. */
function LeftOut() {
  const app = useApp();
  const [text] = useAnswer(() => app.ask("state_left_out"), []);
  return text ? <Note>{text}</Note> : null;
}

function RunButtons({ moment, followLatest }: { moment: Moment; followLatest(): void }) {
  const app = useApp();
  const { inference, isLatest, holdings, origin } = moment;
  const button = (label: string, title: string, isAble: boolean, command: () => unknown) => (
    <button title={title} aria-disabled={!isAble} onClick={() => isAble && [command(), followLatest()]}>
      {label}
    </button>
  );
  const rewind = `Take back inference ${inference}${isLatest ? "" : " and those after it"}`;
  const holds = !isLatest || holdings.size > 0 || origin !== null;
  return (
    <div class="buttons">
      {button("Run once", "One more inference, on the last inputs or generated ones", true, () =>
        app.command("run_inference"),
      )}
      {button("Rewind", rewind, moment.count > 0, () => app.command("rewind_state", { inference }))}
      {button("Reset", "Empty every variable", holds, () => app.command("reset_state"))}
    </div>
  );
}

const Timeline = ({ moment, inference, stops, pick }: Picking & { inference: number; stops?: number[] }) => (
  <label class="timeline" title={`${numberText((moment.seconds ?? 0) * 1000, 3)} ms on ${moment.runtime}`}>
    <Field
      type="range"
      label="Inference"
      aria-valuetext={`inference ${inference}`}
      max={(stops?.length ?? moment.count) - 1}
      value={stops?.indexOf(inference) ?? inference}
      edit={(at) => pick(stops?.[Number(at)] ?? Number(at))}
    />
    <output style={{ minWidth: `${8 + count(moment.count).length}ch` }}>inference {count(inference)}</output>
  </label>
);

function FirstNonfinite({ moment, show }: { moment: Moment; show(name: string, inference: number): void }) {
  const { origin, firstNonfinite } = moment;
  if (origin === null) return null;
  const [inference, others] = [firstNonfinite.get(origin) as number, firstNonfinite.size - 1];
  return (
    <Problem>
      {"NaN or infinity first appears in "}
      <Link onClick={() => show(origin, inference)}>{`${origin}, inference ${count(inference)}`}</Link>
      {others > 0 && `It reaches ${plural(others, "more tensor")}.`}
    </Problem>
  );
}

function Plots({ name, moment, pick, changes }: Picking & { name: string; changes: unknown[] }) {
  const app = useApp();
  const load = async () => (moment.count > 1 ? app.ask("state_series", { name }).catch(() => []) : []);
  const [points = []] = useAnswer(load, [name, moment.count, ...changes], { interim: true });
  const shared = { points, count: moment.count, current: moment.inference, pick };
  return (
    <div class="plots" hidden={points.length < 2}>
      <Plot title="size" of="bytes" format={(bytes) => quantity(bytes, "B")} {...shared} />
      <Plot title="norm" of="norm" format={(norm) => numberText(norm, 3)} {...shared} />
    </div>
  );
}

function VariableFacts({ moment, variable }: { moment: Moment; variable: VariableInfo }) {
  const { name, declared, inferred, nodes } = variable;
  const app = useApp();
  const [held, first] = [moment.holdings.get(name), moment.firstNonfinite.get(name)];
  const links = nodes.map(([node, op]) => <Link onClick={() => app.show({ node })}>{op}</Link>);
  return (
    <>
      {problems(variable.problems)}
      <dl>
        <Fact name="declared">{declared}</Fact>
        <Fact name="inferred">{inferred ?? <span class="muted">not at this step</span>}</Fact>
        <Fact name={moment.isLatest ? "now" : "written"}>{held?.type ?? "empty"}</Fact>
        <Fact name="values">{held?.statistics}</Fact>
        <Fact name="not finite">{first !== undefined && `first at inference ${count(first)}`}</Fact>
        <Fact name="id">{name}</Fact>
        <Fact name="nodes">{links}</Fact>
      </dl>
    </>
  );
}
