/** The Numbers panel: which layers add the step's error. */

import { useRef } from "preact/hooks";
import { chooseByArrow, classes, Field, Link, Note, Problem, Segments, Tail } from "../controls";
import { useAnswer, useApp, useEvent, useRemembered } from "../hooks";
import type { Numbers, RankedLayer } from "../messages";
import { count, numberText, plural } from "../words";
import { upload } from "./checks";
import { useListState } from "./listing";
import { DepthChart, Histograms, size } from "./number-charts";

/** The measurements that are listed here, and not among the changes. */
export const ERROR_KINDS = ["errors", "own errors"];

const FEW_ROWS = 8;

const figure = (value: number | string) => numberText(value, 2);
const fixed = (value: number | string, digits: number) =>
  typeof value === "string" ? value : value.toFixed(digits);
const share = (part: number) => (!part ? "none" : part < 1e-4 ? "<0.01%" : `${numberText(100 * part, 2)}%`);
const sentence = (text: string) => `${text[0].toUpperCase()}${text.slice(1)}.`;

function Measuring({ again }: { again?: boolean }) {
  const app = useApp();
  const picker = useRef<HTMLInputElement>(null);
  async function measure(file?: File): Promise<void> {
    if (file) await upload(app, file);
    await app.command("measure_numbers", { file: file?.name ?? null });
    if (picker.current) picker.current.value = ""; // So that the same file can be chosen again.
  }
  const onChange = () => picker.current?.files?.length && app.busy(measure(picker.current.files[0]));
  const input = (
    <input
      type="file"
      accept=".npz,.npy"
      aria-label="Inputs to measure on"
      hidden
      ref={picker}
      onChange={onChange}
    />
  );
  const choose = () => picker.current?.click();
  if (again) return [<Link onClick={choose}>Other inputs…</Link>, input];
  return (
    <div class="buttons">
      <button class="primary" onClick={() => app.busy(measure())}>
        Measure
      </button>
      <button onClick={choose}>Inputs from an .npz…</button>
      {input}
    </div>
  );
}

function Unmeasured() {
  const app = useApp();
  const { index, steps } = app.history;
  const other = steps.findLastIndex(({ measurements }) =>
    measurements?.some(({ kind }) => kind === "errors"),
  );
  return (
    <>
      <h3>Not measured</h3>
      {app.live && index > 0 && (
        <>
          <Note>
            {"Runs this step beside the first, and ranks its layers by the error that each adds. It takes "}
            {other < 0 ? "generated inputs." : "the inputs that were last measured on."}
          </Note>
          <Measuring />
          <Note>
            For inputs from the notebook, run <code>session.errors(inputs)</code>.
          </Note>
        </>
      )}
      {app.live && !index && (
        <Note>
          Later steps are measured against this one. To compare two models, open them with{" "}
          <code>explorer.compare(a, b)</code>.
        </Note>
      )}
      {other >= 0 && <Link onClick={() => app.goto(other)}>Go to the errors of step {other}</Link>}
    </>
  );
}

type Shown = { numbers: Numbers; step: number; id: number };

function LayerCard({ layer, numbers, step, id }: Shown & { layer: RankedLayer }) {
  const app = useApp();
  const { value, cause } = layer;
  const [spread, isCurrent] = useAnswer(
    async () =>
      app.live && numbers.can_rerun
        ? await app.ask("histograms", { step, value })
        : numbers.spreads?.find(([key]) => key === value)?.[1],
    [id, value],
  );
  const absent = app.live ? "It has no histograms." : "This page has histograms of the worst layers only.";
  const figures = [
    ["own", figure(layer.local), "What the layer adds when it is given right inputs"],
    ["total", figure(layer.total), "Its error in a whole run"],
    ["SQNR", `${fixed(layer.sqnr_db, 1)} dB`, "Its own error, as a ratio of signal to noise"],
    ["cosine", fixed(layer.cosine, 4), "Of its result on right inputs, with the reference"],
    ["clipped", share(layer.clipped ?? 0), "The share of right values that its quantisation cannot hold"],
  ];
  return (
    <section class="layer" aria-label="Layer">
      <header>
        <b>{layer.title}</b>
        <Tail name={layer.tensor} />
        {cause && <span class={classes("tag", layer.stands_out && "different")}>{cause}</span>}
      </header>
      {layer.detail && <small>{layer.detail}</small>}
      <div class="figures">
        {figures.map(([name, text, title]) => (
          <div title={title}>
            <small>{name}</small>
            {text}
          </div>
        ))}
      </div>
      {numbers.can_rerun && (
        <div class={classes("histograms", !isCurrent && "outdated")}>
          {spread ? (
            <Histograms {...spread} />
          ) : (
            <Note>{isCurrent ? absent : "Running the inputs again…"}</Note>
          )}
        </div>
      )}
      {app.live && numbers.can_rerun && (
        <button
          disabled={!cause}
          title="Add a step in which this layer is as the first model has it, and measure what that gains"
          onClick={() => app.command("restore_layer", { name: layer.tensor })}
        >
          Restore to float
        </button>
      )}
    </section>
  );
}

interface RankingProps {
  layers: RankedLayer[];
  chosen: RankedLayer;
  pick(layer: RankedLayer): void;
}

function Ranking({ layers, chosen, pick }: RankingProps) {
  const list = useListState("numbers", [layers]);
  const adding = layers.filter(({ is_sound }) => !is_sound);
  const text = list.text.toLowerCase();
  const found = adding.filter((each) =>
    `${each.title} ${each.tensor} ${each.cause ?? ""} ${each.detail ?? ""}`.toLowerCase().includes(text),
  );
  const rows = found.slice(0, list.most);
  const worst = size(adding.find(({ local }) => typeof local === "number")?.local ?? 1);
  const row = (layer: RankedLayer, at: number) => (
    <button
      class={classes("row", layer.stands_out && "flagged")}
      role="option"
      aria-selected={layer === chosen}
      tabIndex={(rows.includes(chosen) ? layer === chosen : !at) ? 0 : -1}
      style={{ "--share": Math.min(1, size(layer.local) / worst) }}
      onClick={() => pick(layer)}
    >
      <div>
        <b>{layer.title}</b>
        <Tail name={layer.tensor} />
      </div>
      <span>{figure(layer.local)}</span>
      <span class="muted">{figure(layer.total)}</span>
    </button>
  );
  if (!adding.length) return <Note>No layer adds an error beyond rounding.</Note>;
  return (
    <>
      <div class="row heads">
        {adding.length > FEW_ROWS || list.filter ? (
          <Field
            class="filter"
            type="search"
            label="Filter layers"
            placeholder={`Filter ${plural(adding.length, "layer")}`}
            value={list.filter}
            edit={list.setFilter}
          />
        ) : (
          <small>layer</small>
        )}
        <small>own</small>
        <small>total</small>
      </div>
      <div class="rows" role="listbox" aria-label="Layers, the worst first" onKeyDown={chooseByArrow}>
        {rows.map(row)}
      </div>
      <Note>
        {!found.length && "Nothing matches."}
        {found.length > rows.length && (
          <Link onClick={list.showMore}>Show more of {count(found.length)}</Link>
        )}
      </Note>
    </>
  );
}

function Measured(shown: Shown) {
  const app = useApp();
  const { outputs, basis, notes, layers, levels } = shown.numbers;
  const [colouring, setColouring] = useRemembered("colouring", "errors");
  useEvent("measurement", setColouring);
  const [node, value] = [app.selectedNode ?? -1, app.selectedValue];
  const chosen =
    layers.find((each) => each.node === node || each.value === value) ??
    layers.find(({ parts }) => parts?.includes(node)) ??
    layers[0];
  const pick = (layer?: RankedLayer) => layer && app.show({ node: layer.node });
  const hasOwn = shown.numbers.can_rerun && app.step.measurements?.some(({ kind }) => kind === "own errors");
  return (
    <>
      {outputs.length > 0 && (
        <h3 title="‖this step − reference‖ / ‖reference‖, of the worst output">
          Output error {figure(outputs[0][1])}
          <Tail name={outputs[0][0]} />
        </h3>
      )}
      <Note>
        {`${sentence(basis)} `}
        {app.live && shown.numbers.can_rerun && <Measuring again />}
      </Note>
      {app.step.name === "restore_float" && app.step.note && <p class="gain">{sentence(app.step.note)}</p>}
      {notes.map((note) => (
        <Problem>{sentence(note)}</Problem>
      ))}
      {levels.length > 1 && (
        <DepthChart
          levels={levels}
          flagged={new Set(layers.filter(({ stands_out }) => stands_out).map(({ value }) => value))}
          chosen={chosen?.value}
          pick={(value) => pick(layers.find((each) => each.value === value))}
        />
      )}
      {hasOwn && (
        <Segments
          choices={[
            ["own errors", "Colour by own error"],
            ["errors", "by total"],
          ]}
          chosen={colouring}
          choose={(kind) => app.emit("measurement", kind)}
        />
      )}
      {chosen && <LayerCard {...shown} layer={chosen} />}
      {chosen && <Ranking layers={layers} chosen={chosen} pick={pick} />}
    </>
  );
}

export function NumbersPanel() {
  const app = useApp();
  const step = app.history.index;
  const id = app.step.measurements?.find(({ kind }) => kind === "errors")?.id;
  const [shown] = useAnswer(async () => {
    const numbers = id && (await app.ask("numbers", { step }));
    return numbers ? { numbers, step, id } : null;
  }, [step, id]);
  if (!id) return <Unmeasured />;
  return shown?.id === id ? <Measured {...shown} /> : null;
}
