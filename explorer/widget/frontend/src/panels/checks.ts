/** Verifying the steps, and measuring errors. Mirrors panels/checks.py. */

import type { App } from "../app";
import { type Child, fill, h } from "../dom";
import type { History } from "../messages";
import { List } from "./listing";
import { popup } from "./popup";

export const VERDICT_MARKS = { equal: "✓", different: "✗", undecided: "?", baseline: "◇" };

const PART_BYTES = 4 << 20;

/** The worst verdict of the branch, in a few words. */
export function verdictOf({ steps }: History): HTMLElement | null {
  const first = (wanted: string) => steps.findIndex(({ verdict }) => verdict === wanted);
  const told = (verdict: keyof typeof VERDICT_MARKS, words: string) =>
    h(`span.${verdict}`, {}, `${VERDICT_MARKS[verdict]} ${words}`);
  if (first("different") >= 0) return told("different", `Step ${first("different")} differs`);
  if (first("undecided") >= 0) return told("undecided", "Undecided");
  if (first("equal") < 0) return null;
  const unchecked = steps.findIndex(({ verdict }) => !verdict);
  return told("equal", unchecked < 0 ? "Equal" : `Equal up to ${unchecked - 1}`);
}

function findings(app: App): Child[] {
  const { steps, verified } = app.history;
  const verdict = verdictOf(app.history);
  if (!verdict)
    return steps[0].verdict ? [h("p.muted", {}, "No step here is meant to keep the results.")] : [];
  // Steps that are undecided for one reason are told once.
  const listed = [...steps.entries()].filter(
    ([at, { verdict, reason }]) =>
      verdict === "different" || (verdict === "undecided" && reason !== steps[at - 1].reason),
  );
  const rows = listed.map(([at, { name, reason }]) => ({ title: name, tag: `step ${at}`, detail: reason }));
  const list = new List(app, "Findings", undefined, (row) => {
    app.goto(listed[rows.indexOf(row as (typeof rows)[0])][0]);
    app.emit("panel", "Changes");
  });
  return [h("p", {}, h("b", {}, verdict), verified && h("div.muted", {}, verified)), list.show(rows).element];
}

export function openChecks(app: App): void {
  const file = h("input", { type: "file", accept: ".npz,.npy", "aria-label": "Inputs" });
  const outcome = h("div", {}, findings(app));
  let running = false;

  async function upload(chosen: File): Promise<true> {
    for (let offset = 0; offset === 0 || offset < chosen.size; offset += PART_BYTES) {
      const data = chosen.size ? await chosen.slice(offset, offset + PART_BYTES).arrayBuffer() : undefined;
      await app.ask("upload", { offset, data });
    }
    return true;
  }
  async function run(method: string): Promise<void> {
    const chosen = file.files?.[0];
    if (chosen && !(await app.busy(upload(chosen)))) return;
    const done = await app.command(method, { file: chosen?.name ?? null });
    fill(outcome, findings(app));
    if (done && method === "measure_errors") close();
  }
  const start = (method: string) => async () => {
    if (running) return;
    running = true;
    await app.busy(run(method));
    running = false;
  };
  const verify = h("button.primary", { onclick: start("verify") }, "Verify the steps");
  const title = "Colour each tensor of this step by how far it is from the first step's";
  const close = popup(
    app,
    "Verify",
    app.live && [
      h(
        "p.muted",
        {},
        "Runs each step against the one before, on generated inputs or those of an .npz file.",
      ),
      file,
      h(
        "div.buttons",
        {},
        verify,
        h("button", { onclick: start("measure_errors"), title }, "Measure errors"),
      ),
    ],
    outcome,
  );
  verify.focus({ preventScroll: true });
}
