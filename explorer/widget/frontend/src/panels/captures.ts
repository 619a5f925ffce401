/** In the Node panel, what a run found in a tensor. Mirrors panels/state.py. */

import type { App } from "../app";
import { facts, fill, h, section } from "../dom";
import type { Port } from "./details";
import { type Heatmap, heatmap } from "./heatmap";
import { serial } from "./refresh";

interface Capture {
  name: string;
  inference?: number;
  type?: string;
  statistics?: string;
}

const MOST_OUTPUTS = 4;

/** What the last run of this step that kept the value found in it. */
export function capture(app: App, value: number, heading = "At run time"): HTMLElement {
  const params = { of: app.step.graph, value };
  const element = h("div.capture");
  let map: Heatmap | undefined;
  const update = serial(app, async () => {
    const found = await app.ask<Capture | null>("captured", params).catch(() => null);
    if (!found) return;
    const onclick = () => app.command("run_inference", { watch: [found.name] }).then(update);
    const title = "Runs one inference, on the last inputs or on generated ones";
    const run = app.live && h("button.link", { onclick, title }, "Run and capture");
    if (found.inference === undefined) return fill(element, section(heading, [run]));
    map?.refresh();
    map ??= heatmap(app, "captured_slice", () => params);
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

/** Through the DOM, so that a capture needs no unsubscribing when the panel drops it. */
export function followCaptures(app: App): void {
  app.on("runner", () => {
    for (const each of app.root.querySelectorAll(".capture")) each.dispatchEvent(new Event("runner"));
  });
}

export function outputCaptures(app: App, outputs: Port[]): HTMLElement[] {
  const heading = (port: string) => (outputs.length > 1 ? `Output ${port} at run time` : undefined);
  return outputs.slice(0, MOST_OUTPUTS).map(({ value, port }) => capture(app, value, heading(port)));
}
