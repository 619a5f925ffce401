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
  const next = h("div");
  let last: Way | undefined;
  const run = async (way: Way) => {
    last = way;
    await trace(app, node, way, Number(depth.value) || null);
    if (app.live) fill(next, regionButtons(app));
  };
  depth.onchange = () => last && run(last);
  const button = (way: Way) => h("button", { onclick: () => run(way), "aria-label": `Trace ${way}` }, way);
  return h("div", {}, h("div.buttons.trace", {}, button("producers"), button("consumers"), depth), next);
}

function regionButtons(app: App): HTMLElement[] {
  const [graph, lit] = [app.after, app.lit];
  const suffix = app.history.title.match(/\.\w+$/)?.[0] ?? ".onnx";
  const path = h("input", { value: `region${suffix}`, size: 11, "aria-label": "File to save the region in" });
  const outcome = h("p.muted");
  const save = async () => {
    const saved = await app.command<string>("save_region", { graph, nodes: lit?.nodes, path: path.value });
    fill(outcome, saved && `Saved ${saved}`);
  };
  const alone = () => {
    app.light(lit);
    isolate(app);
  };
  return [
    h(
      "div.buttons",
      {},
      h("button", { onclick: alone }, "Isolate"),
      h("button", { onclick: save }, "Save as"),
      path,
    ),
    outcome,
  ];
}
