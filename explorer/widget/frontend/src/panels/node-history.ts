/** In the Node panel: which passes made, changed and removed the node. */

import type { App } from "../app";
import { type Child, h, section } from "../dom";
import { type Row, rowContent } from "./listing";

interface NodeEvent {
  step: number;
  verb: string;
  row: Row | null;
}

export async function nodeHistory(app: App, node: number): Promise<Child> {
  const events = await app.ask<NodeEvent[]>("node_events", { node }).catch(() => []);
  const rows = events.flatMap(({ step, verb, row }) => {
    const name = app.history.steps[step]?.name;
    const onclick = () => app.goto(step).then(() => app.reveal({ node }));
    const heading = `${verb === "added" ? "made" : verb} by ${name}`;
    const content = row && rowContent({ ...row, name: undefined, code: undefined });
    return name
      ? h("div.event", {}, h("button.link", { onclick }, heading), content && h("div.row", {}, content))
      : [];
  });
  return h("div", {}, section("History", rows));
}
