/** Lighting a node's producers or consumers, showing them alone, and saving them as a model. */

import type { App } from "../app";
import { fill, h } from "../dom";
import { plural } from "../words";
import { spotlight } from "./listing";

type Way = "producers" | "consumers";

async function trace(app: App, node: number, way: Way, depth: number | null): Promise<void> {
  const nodes = await app.busy(app.ask<number[]>("trace", { graph: app.after, node, way, depth }));
  if (nodes) spotlight(app, { nodes, dim: true, label: plural(nodes.length - 1, way.slice(0, -1)) });
}

/** Whatever is lit, by a trace or by a search. */
async function isolate(app: App): Promise<void> {
  const { nodes, label } = app.lit ?? {};
  const graph = nodes && (await app.busy(app.ask<number>("isolate", { graph: app.after, nodes })));
  if (graph === undefined) return;
  app.light(null);
  app.isolate({ graph, label: `Isolated: ${label}` });
}

export function traceKeys(app: App): void {
  const action = (way: Way, key: string) => {
    const run = () => app.selectedNode !== undefined && trace(app, app.selectedNode, way, null);
    app.action({ label: `Trace ${way}`, keys: [key], run });
  };
  action("producers", "u");
  action("consumers", "w");
  if (app.live) app.action({ label: "Isolate what is lit", keys: ["i"], run: () => isolate(app) });
}

export function traceButtons(app: App, node: number): HTMLElement {
  const depth = h(
    "select",
    { "aria-label": "How far to trace" },
    ["all", "1", "2", "4", "8", "16", "32"].map((each) => h("option", {}, each)),
  );
  let last: Way | undefined;
  const run = (way: Way) => {
    last = way;
    trace(app, node, way, Number(depth.value) || null);
  };
  depth.onchange = () => last && run(last);
  const button = (way: Way) => h("button", { onclick: () => run(way), "aria-label": `Trace ${way}` }, way);
  return h("div.buttons.trace", {}, button("producers"), button("consumers"), depth);
}

/** They show while nodes are lit, by whatever means, and act on those. */
export function regionButtons(app: App): HTMLElement {
  const { suffix } = app.history;
  const path = h("input", { value: `region${suffix}`, size: 11, "aria-label": "File to save the region in" });
  const outcome = h("p.muted", { role: "status" });
  const save = async () => {
    const params = { graph: app.after, nodes: app.lit?.nodes, path: path.value };
    const saved = await app.command<string>("save_region", params);
    fill(outcome, saved && `Saved ${saved}`);
  };
  const element = h(
    "div.region",
    {},
    h(
      "div.buttons",
      {},
      h("button", { onclick: () => isolate(app), title: "Show the lit nodes alone (i)" }, "Isolate"),
      h("button", { onclick: save, title: "Save the lit nodes as a model" }, "Save as"),
      path,
    ),
    outcome,
  );
  let shown: App["lit"] | undefined;
  const update = () => {
    if (shown !== app.lit) fill(outcome);
    shown = app.lit;
    element.hidden = !app.live || !shown?.nodes?.length;
  };
  app.on("look", update);
  update();
  return element;
}
