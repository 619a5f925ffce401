/** Where heatmaps of recorded tensors get their planes, and those tensors in the inspector. */

import type { App } from "../app";
import { type Child, facts, fill, h, section } from "../dom";
import { heatmap } from "./heatmap";
import type { NodeDetails } from "./inspector";
import { serial } from "./refresh";
import { type Cells, cut, type Slice, type View } from "./slices";

export type Side = "now" | "read" | "written" | "difference";

/** In an exported page: the array that has a tensor as its corner, and the tensor's shape. */
type Shelved = [number: number, shape: number[]] | null | undefined;

interface Capture {
  name: string;
  inference?: number;
  type?: string;
  statistics?: string;
}

const MOST_OUTPUTS = 4;

async function shelvedSlice(app: App, view: View | null, ...places: Shelved[]): Promise<Slice | string> {
  const corners = [];
  for (const place of places) {
    if (!place) return "This page has no values for it.";
    corners.push({ whole: await app.ask<Cells>("whole_array", { number: place[0] }), shape: place[1] });
  }
  return cut(corners[0], view, corners[1]);
}

export async function variableSlice(
  app: App,
  asked: { name: string; inference: number | null; side: Side },
  view: View | null,
): Promise<Slice | string> {
  if (app.live) return app.ask("state_slice", { ...asked, view });
  const { name, inference, side } = asked;
  const all = await app.ask<Record<string, Record<string, Shelved>>>("state_arrays", { inference });
  const sides = side === "difference" ? ["written", "read"] : [side];
  return shelvedSlice(app, view, ...sides.map((each) => all[name]?.[each]));
}

/** What the last run that kept a value found in it. */
function capture(app: App, value: number, heading: string): HTMLElement {
  const params = { graph: app.step.graph, value };
  const element = h("div.capture");
  let map: ReturnType<typeof heatmap> | undefined;
  const fetch = async (view: View | null) =>
    app.live
      ? app.ask<Slice | string>("captured_slice", { ...params, view })
      : shelvedSlice(app, view, await app.ask("captured_array", params));
  const update = serial(app, async () => {
    const found = await app.ask<Capture | null>("captured", params).catch(() => null);
    if (!found) return;
    const onclick = () => app.command("run_inference", { watch: [found.name] }).then(update);
    const title = "Runs one inference, on the last inputs or on generated ones";
    const run = app.live && h("button.link", { onclick, title }, "Run and capture");
    if (found.inference === undefined) return fill(element, section(heading, [run]));
    if (map) map.refresh();
    map ??= heatmap(app, fetch);
    const told = facts([
      ["inference", String(found.inference)],
      ["type", found.type],
      ["values", found.statistics],
    ]);
    fill(element, section(heading, [told, map, run]));
  });
  element.addEventListener("runner", update);
  update();
  return element;
}

export function followCaptures(app: App): void {
  app.onKernel("runner", () => {
    for (const each of app.root.querySelectorAll(".capture")) each.dispatchEvent(new Event("runner"));
  });
}

export const valueCapture = (app: App, value: number): Child => capture(app, value, "At run time");

export async function nodeCaptures(app: App, node: number): Promise<Child> {
  const details = await app.ask<NodeDetails | null>("node_details", { graph: app.step.graph, node });
  const outputs = details?.outputs.slice(0, MOST_OUTPUTS) ?? [];
  const heading = (port: string) => (outputs.length > 1 ? `Output ${port} at run time` : "At run time");
  return h(
    "div",
    {},
    outputs.map(({ value, port }) => capture(app, value, heading(port))),
  );
}
