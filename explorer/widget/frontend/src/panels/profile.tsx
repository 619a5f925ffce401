/** The Profile panel: where the step's time goes. */

import { useRef, useState } from "preact/hooks";
import {
  chooseByArrow,
  classes,
  Fact,
  Field,
  Fold,
  Link,
  Note,
  Section,
  Segments,
  Select,
  Tail,
} from "../controls";
import { useAnswer, useApp, useRemembered, useStateFor } from "../hooks";
import type { Apart, KernelRow, Times } from "../messages";
import { count, percent, plural, quantity } from "../words";
import { upload } from "./checks";
import { Icicle } from "./icicle";
import { spotlight, useListState } from "./listing";

/** Whether a kind of measurement is shown here. Each later phase has a kind of its own. */
export const isTime = (kind: string) => kind.startsWith("time");

const time = (seconds: number) => quantity(seconds, "s");
const total = (kernels: KernelRow[]) => kernels.reduce((sum, { seconds }) => sum + seconds, 0);

/** Per second, over the kernels for which the amount is known. */
function rate(kernels: KernelRow[], of: "flops" | "bytes"): string {
  const known = kernels.filter((each) => each[of] && each.seconds);
  const amount = known.reduce((sum, each) => sum + (each[of] as number), 0);
  return known.length ? quantity(amount / total(known), of === "flops" ? "FLOP/s" : "B/s") : "";
}

function useLighting() {
  const app = useApp();
  return (label: string, nodes: number[], first = nodes[0]) => {
    spotlight(app, { nodes, label });
    if (first !== undefined) app.reveal({ node: first });
  };
}

function Measuring() {
  const app = useApp();
  const { index, steps } = app.history;
  const [runtimes] = useAnswer(() => app.ask("profilers", { graph: app.step.graph }), [app.step.graph]);
  const [runtime, setRuntime] = useRemembered("profiler", "");
  const [against, setAgainst] = useStateFor([index], 0);
  const picker = useRef<HTMLInputElement>(null);
  if (!runtimes) return null;
  if (!runtimes.length) return <Note>No runtime profiles this format. Export the model, and open that.</Note>;
  const chosen = runtimes.includes(runtime) ? runtime : runtimes[0];
  const others = [...steps.entries()].filter(([at, { graph }]) => !at || graph !== steps[at - 1].graph);
  const baselines = others.filter(([, { graph }]) => graph !== app.step.graph);
  async function measure(file?: File): Promise<void> {
    if (file) await upload(app, file);
    if (picker.current) picker.current.value = ""; // So that the same file can be chosen again.
    if (file && !/\.np[yz]$/i.test(file.name)) await app.command("read_time", { file: file.name });
    else {
      const baseline = baselines[against - 1]?.[0] ?? null;
      await app.command("measure_time", { runtime: chosen, against: baseline, file: file?.name ?? null });
    }
  }
  const choose = (accept: string) => picker.current && Object.assign(picker.current, { accept }).click();
  const onChange = () => picker.current?.files?.length && app.busy(measure(picker.current.files[0]));
  return (
    <div class="measuring">
      {runtimes.length > 1 && (
        <Select
          aria-label="Runtime"
          options={runtimes}
          chosen={runtimes.indexOf(chosen)}
          choose={(at) => setRuntime(runtimes[at])}
        />
      )}
      {baselines.length > 0 && (
        <Select
          aria-label="Time against"
          options={["alone", ...baselines.map(([at, { name }]) => `against ${at}: ${name}`)]}
          chosen={against}
          choose={setAgainst}
        />
      )}
      <button class="primary" onClick={() => app.busy(measure())}>
        Run and profile
      </button>
      <p>
        <Link onClick={() => choose(".npz,.npy")}>Inputs from an .npz…</Link>
        <Link onClick={() => choose(".json,.xml")}>Read a profile…</Link>
      </p>
      <input type="file" aria-label="Inputs or a profile" hidden ref={picker} onChange={onChange} />
    </div>
  );
}

function Unmeasured() {
  const app = useApp();
  const other = app.history.steps.findLastIndex(({ measurements }) =>
    measurements?.some(({ kind }) => kind === "time"),
  );
  return (
    <>
      <h3>Not profiled</h3>
      {app.live && (
        <>
          <Note>
            Runs this step as it is deployed, and finds the nodes that each of the runtime's kernels stands
            for.
          </Note>
          <Measuring />
          <Note>
            For inputs from the notebook, a device or threads, run <code>session.profile(inputs)</code>.
          </Note>
        </>
      )}
      {other >= 0 && <Link onClick={() => app.goto(other)}>Go to the profile of step {other}</Link>}
    </>
  );
}

function Summary({ kernels, peak_bytes }: Times) {
  const light = useLighting();
  const part = (name: string, found: KernelRow[]) => (
    <Fact name={name}>
      {found.length > 0 && (
        <Link
          onClick={() =>
            light(
              name,
              found.flatMap(({ nodes }) => nodes),
            )
          }
        >
          {`${plural(found.length, "kernel")}, ${percent(total(found) / total(kernels))}`}
        </Link>
      )}
    </Fact>
  );
  const peak = kernels.find(({ is_peak }) => is_peak);
  return (
    <dl>
      <Fact name="kernels">{`${count(kernels.length)}, in ${time(total(kernels))}`}</Fact>
      {part(
        "overhead",
        kernels.filter(({ is_overhead }) => is_overhead),
      )}
      {part(
        "fell to CPU",
        kernels.filter(({ fell_back }) => fell_back === "CPU"),
      )}
      {part(
        "fell to f32",
        kernels.filter(({ fell_back }) => fell_back === "f32"),
      )}
      {part(
        "of no node",
        kernels.filter(({ nodes }) => !nodes.length),
      )}
      <Fact name="activations">
        {peak && peak_bytes !== null && (
          <Link
            onClick={() => light("peak of activations", peak.nodes)}
          >{`${quantity(peak_bytes, "B")} at the peak`}</Link>
        )}
      </Fact>
    </dl>
  );
}

function Unfused({ found }: { found: Apart[] }) {
  const light = useLighting();
  const [most, setMost] = useState(3);
  const row = ({ heading, reason, nodes, culprit }: Apart) => (
    <button class="apart" onClick={() => light("did not fuse", nodes, culprit ?? undefined)}>
      <b>{heading}.</b> {reason}
    </button>
  );
  return (
    <Section title="Did not fuse">
      {found.slice(0, most).map(row)}
      {found.length > most && (
        <Link onClick={() => setMost(found.length)}>Show all {count(found.length)}</Link>
      )}
    </Section>
  );
}

/** A kernel, or all those of one op type. */
type Entry = { title: string; detail: string; kernels: KernelRow[] };

function KernelFacts({ kernel }: { kernel: KernelRow }) {
  const { name, ops, how, spread, flops, bytes, is_overhead } = kernel;
  return (
    <dl>
      <Fact name={is_overhead ? "caused by" : "stands for"}>{ops}</Fact>
      <Fact name="runs as">{how}</Fact>
      <Fact name="middle half">{spread[0] < spread[1] && spread.map(time).join(" to ")}</Fact>
      <Fact name="work">
        {[flops && quantity(flops, "FLOP"), bytes && quantity(bytes, "B")].filter(Boolean).join(" · ")}
      </Fact>
      <Fact name="name">{name}</Fact>
    </dl>
  );
}

function Table({ entries, noun, all }: { entries: Entry[]; noun: string; all: KernelRow[] }) {
  const [app, light] = [useApp(), useLighting()];
  const list = useListState("kernels", [all, noun]);
  const [picked, setPicked] = useStateFor<KernelRow | null>([all, noun, app.selectedNode], null);
  const text = list.text.toLowerCase();
  const words = ({ title, detail, kernels: [{ ops, how, name }] }: Entry) =>
    [title, detail, ops, how, name].join(" ");
  const found = entries.filter((each) => words(each).toLowerCase().includes(text));
  const holds = ({ nodes, is_overhead }: KernelRow) => !is_overhead && nodes.includes(app.selectedNode ?? -1);
  const chosen = found.find(({ kernels }) => (picked ? kernels[0] === picked : kernels.some(holds)));
  const rows = found.slice(0, list.most);
  if (chosen && !rows.includes(chosen)) rows.unshift(chosen);
  const [whole, worst] = [total(all) || 1, total(entries[0]?.kernels ?? []) || 1];
  const row = (entry: Entry, at: number) => {
    const { title, detail, kernels } = entry;
    const [seconds, fellBack] = [total(kernels), kernels.find(({ fell_back }) => fell_back)?.fell_back];
    const pick = () => [
      setPicked(kernels[0]),
      light(
        title,
        kernels.flatMap(({ nodes }) => nodes),
      ),
    ];
    return (
      <button
        class="row"
        role="option"
        aria-selected={entry === chosen}
        tabIndex={(chosen ? entry === chosen : !at) ? 0 : -1}
        style={{ "--share": seconds / worst }}
        onClick={pick}
      >
        <div>
          <b>{title}</b>
          <Tail name={detail} />
          <span>{time(seconds)}</span>
        </div>
        <div>
          {kernels.every(({ is_overhead }) => is_overhead) && <span class="tag">overhead</span>}
          {fellBack && <span class="tag different">{`fell to ${fellBack}`}</span>}
          <small class="rates">
            {[rate(kernels, "flops"), rate(kernels, "bytes")].filter(Boolean).join(" · ")}
          </small>
          <small>{percent(seconds / whole)}</small>
        </div>
        {entry === chosen && noun === "kernel" && <KernelFacts kernel={kernels[0]} />}
      </button>
    );
  };
  return (
    <>
      <Field
        class="filter"
        type="search"
        label="Filter kernels"
        placeholder={`Filter ${plural(entries.length, noun)}`}
        value={list.filter}
        edit={list.setFilter}
      />
      <div class="rows" role="listbox" aria-label="The slowest first" onKeyDown={chooseByArrow}>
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

function byOp(kernels: KernelRow[]): Entry[] {
  const groups = new Map<string, KernelRow[]>();
  for (const each of kernels) groups.get(each.op)?.push(each) ?? groups.set(each.op, [each]);
  const entries = [...groups].map(([title, kernels]) => ({
    title,
    detail: `×${count(kernels.length)}`,
    kernels,
  }));
  return entries.sort((a, b) => total(b.kernels) - total(a.kernels));
}

function Measured({ phases }: { phases: Times[] }) {
  const app = useApp();
  const [name, setName] = useStateFor([phases], phases[0].phase);
  const [table, setTable] = useRemembered("profile table", "kernel");
  const shown = phases.find(({ phase }) => phase === name) ?? phases[0];
  const { seconds, spread, runs, runtime, inputs, verdict, comparison, kernels, modules } = shown;
  const showPhase = (phase: string) => {
    setName(phase);
    app.emit("measurement", phase === phases[0].phase ? "time" : `time, ${phase}`);
  };
  const entries =
    table === "kernel"
      ? kernels.map((each) => ({ title: each.op, detail: each.place, kernels: [each] }))
      : byOp(kernels);
  const named = phases.map(({ phase, seconds }): [string, string] => [phase, `${phase}, ${time(seconds)}`]);
  return (
    <>
      {phases.length > 1 && <Segments choices={named} chosen={shown.phase} choose={showPhase} />}
      <h3>
        {time(seconds)}
        <small>{runtime}</small>
      </h3>
      <Note>
        {runs
          ? `Half of ${plural(runs, "run")} took ${spread.map(time).join(" to ")}`
          : "The sum of its kernels"}
        {inputs.length > 0 && `, on ${inputs.slice(0, 3).join(", ")}${inputs.length > 3 ? " and more" : ""}`}.
      </Note>
      {comparison && (
        <p class={classes("verdict", verdict === "faster" && "faster", verdict === "slower" && "slower")}>
          {comparison}
        </p>
      )}
      <Summary {...shown} />
      {app.live && (
        <Fold summary="Profile again">
          <Measuring />
        </Fold>
      )}
      <Unfused found={shown.unfused} />
      {modules.parts.length > 0 && <Icicle root={modules} />}
      <Segments
        choices={[
          ["kernel", "By kernel"],
          ["op type", "By op type"],
        ]}
        chosen={table}
        choose={setTable}
      />
      <Table entries={entries} noun={table} all={kernels} />
    </>
  );
}

export function ProfilePanel() {
  const app = useApp();
  const step = app.history.index;
  const id = app.step.measurements?.find(({ kind }) => kind === "time")?.id;
  const [shown] = useAnswer(async () => id && { id, phases: await app.ask("times", { step }) }, [step, id]);
  if (!id) return <Unmeasured />;
  return shown && shown.id === id && shown.phases.length ? <Measured phases={shown.phases} /> : null;
}
