/** Verifying the steps, and measuring errors. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { App } from "../app";
import { Note } from "../controls";
import type { GraphView } from "../graph/view";
import { useApp, useView } from "../hooks";
import type { History } from "../messages";
import { Rows } from "./listing";
import type { Closable } from "./popup";

export const VERDICT_MARKS = { equal: "✓", different: "✗", undecided: "?", baseline: "◇" };

const PART_BYTES = 4 << 20;

export const Verdict = ({ verdict, words }: { verdict: keyof typeof VERDICT_MARKS; words: string }) => (
  <span class={verdict}>{`${VERDICT_MARKS[verdict]} ${words}`}</span>
);

/** The worst verdict of the branch, in a few words. */
export function worstVerdict({ steps }: History) {
  const first = (wanted: string) => steps.findIndex(({ verdict }) => verdict === wanted);
  if (first("different") >= 0)
    return <Verdict verdict="different" words={`Step ${first("different")} differs`} />;
  if (first("undecided") >= 0) return <Verdict verdict="undecided" words="Undecided" />;
  if (first("equal") < 0) return null;
  const unchecked = steps.findIndex(({ verdict }) => !verdict);
  return <Verdict verdict="equal" words={unchecked < 0 ? "Equal" : `Equal up to ${unchecked - 1}`} />;
}

/** Go to the step, and to the rewrite or the tensor at fault. */
async function showFinding(app: App, view: GraphView, step: number): Promise<void> {
  app.emit("panel", "Changes");
  app.compare(null);
  await app.goto(step);
  view.showFirstChange();
}

/** When a cell's verification finds fault with the step on screen, the picture goes there. */
export function useNewFinding(): void {
  const [app, view] = [useApp(), useView()];
  const { graph, verdict } = app.step;
  const last = useRef({ graph, verdict });
  useLayoutEffect(() => {
    const isNew = last.current.graph === graph && last.current.verdict !== verdict;
    if (isNew && verdict === "different" && !app.selection) view.showFirstChange();
    last.current = { graph, verdict };
  }, [graph, verdict]);
}

function Findings({ close }: Closable) {
  const [app, view] = [useApp(), useView()];
  const { steps, verified } = app.history;
  const verdict = worstVerdict(app.history);
  if (!verdict) return steps[0].verdict && <Note>No step here is meant to keep the results.</Note>;
  // Steps that are undecided for one reason are told once.
  const listed = [...steps.entries()].filter(
    ([at, { verdict, reason }]) =>
      verdict === "different" || (verdict === "undecided" && reason !== steps[at - 1].reason),
  );
  const rows = listed.map(([at, { name, reason }]) => ({ title: name, tag: `step ${at}`, detail: reason }));
  const open = (_: unknown, at: number) => [close(), showFinding(app, view, listed[at][0])];
  return (
    <>
      <p>
        <b>{verdict}</b>
        {verified && <div class="muted">{verified}</div>}
      </p>
      <Rows label="Findings" rows={rows} open={open} />
    </>
  );
}

export async function upload(app: App, file: File): Promise<void> {
  for (let offset = 0; offset === 0 || offset < file.size; offset += PART_BYTES) {
    const data = file.size ? await file.slice(offset, offset + PART_BYTES).arrayBuffer() : undefined;
    await app.ask("upload", { offset, data });
  }
}

export function Checks({ close }: Closable) {
  const [app, view] = [useApp(), useView()];
  const [picker, isRunning] = [useRef<HTMLInputElement>(null), useRef(false)];
  async function run(check: "verify" | "measure_errors"): Promise<void> {
    const file = picker.current?.files?.[0];
    if (file) await upload(app, file);
    const done = await app.command(check, { file: file?.name ?? null });
    if (done && check === "measure_errors") close();
    const bad = app.history.steps.findIndex(({ verdict }) => verdict === "different");
    if (done && check === "verify" && bad >= 0 && !app.selection) await showFinding(app, view, bad);
  }
  const start = (check: "verify" | "measure_errors") => async () => {
    if (isRunning.current) return;
    isRunning.current = true;
    await app.busy(run(check));
    isRunning.current = false;
  };
  if (!app.live) return <Findings close={close} />;
  const title = "Colour each tensor of this step by how far it is from the first step's";
  return (
    <>
      <Note>Runs each step against the one before, on generated inputs or those of an .npz file.</Note>
      <input type="file" accept=".npz,.npy" aria-label="Inputs" ref={picker} />
      <div class="buttons">
        <button class="primary" onClick={start("verify")} data-first-focus>
          Verify the steps
        </button>
        <button title={title} onClick={start("measure_errors")}>
          Measure errors
        </button>
      </div>
      <Findings close={close} />
    </>
  );
}
