/** Choosing an overlay, and its legend. */

import type { App } from "./app";
import { CLOSE_ICON, fill, h, iconButton } from "./dom";
import { Heat } from "./graph/marks";
import type { GraphView } from "./graph/view";
import { menu } from "./menus";
import type { ShownOverlay } from "./messages";
import { HEAT } from "./theme";
import { plural, quantity } from "./words";

const KINDS = { parameters: "Parameters", flops: "FLOPs", activations: "Activation size" };

/** Returns the menu for the toolbar, and the legend. */
export function overlays(app: App, view: GraphView): [HTMLElement, HTMLElement] {
  const legend = h("div.legend", { hidden: true, role: "group", "aria-label": "Legend" });
  let kind: string | null = null;
  let requests = 0;
  let sizes: Record<string, number> = {};

  function show(overlay: ShownOverlay | null): void {
    const heat = overlay && new Heat(overlay);
    view.heat = heat;
    view.repaint();
    legend.hidden = !heat;
    if (!heat) return;
    const { title, unit, combine, unknown, low, high, logarithmic } = heat.overlay;
    const size = ([name, value]: [string, number]) => {
      const input = h("input", { type: "number", min: 0, value, disabled: !app.live });
      input.onchange = () => {
        sizes = { ...heat.overlay.sizes, [name]: Math.max(0, Math.round(input.valueAsNumber) || 0) };
        choose(kind);
      };
      return h("label", {}, h("span.muted", {}, name), input);
    };
    const amount = `${quantity(heat.overlay.total, unit)}${combine === "max" ? " at most" : ""}`;
    const isPartial = unknown > 0 && combine === "sum";
    const total =
      unknown > 0 && !heat.overlay.nodes.length ? "unknown" : `${isPartial ? "at least " : ""}${amount}`;
    fill(
      legend,
      h(
        "div",
        {},
        h("b", {}, `${title}: ${total}`),
        iconButton("No overlay", CLOSE_ICON, () => choose(null)),
      ),
      h(
        "div.ramp",
        {},
        HEAT.map((background) => h("i", { style: `background: ${background}` })),
      ),
      h(
        "div.muted",
        {},
        h("span", {}, quantity(low, unit)),
        logarithmic && h("span", {}, "log"),
        h("span", {}, quantity(high, unit)),
      ),
      Object.entries(heat.overlay.sizes).map(size),
      unknown > 0 && h("small", {}, `Not measured: ${plural(unknown, "node")}`),
    );
  }

  const measured = () => app.step.measurements?.map((each) => each.kind) ?? [];

  /** A kind that stays chosen shows each step's own measurement, and nothing on a step that has none. */
  async function measure(kind: string): Promise<ShownOverlay | null> {
    if (kind in KINDS) return app.ask("overlay", { graph: app.after, kind, sizes: Object.entries(sizes) });
    return measured().includes(kind)
      ? app.ask("measurement_overlay", { step: app.history.index, kind })
      : null;
  }

  async function choose(wanted: string | null): Promise<void> {
    kind = wanted;
    const request = ++requests;
    const overlay = kind && (await app.busy(measure(kind)));
    if (!overlay) sizes = {};
    if (request === requests) show(overlay || null);
  }

  app.on("frame", () => kind && kind in KINDS && choose(kind));
  app.on("history", () => kind && !(kind in KINDS) && choose(kind));
  app.on("overlay", (data) => {
    requests++;
    kind = data?.kind ?? null;
    sizes = data?.sizes ?? {};
    if (data?.given) show(data.given);
    else choose(kind);
  });
  app.on("measurement", choose);
  const cycle = [...Object.keys(KINDS), null];
  app.action({
    label: "Next overlay",
    keys: ["o"],
    run: () => choose(cycle[(cycle.indexOf(kind) + 1) % cycle.length]),
  });
  const choices = () =>
    [...Object.entries(KINDS), ...measured().map((each) => [each, `Measured ${each}`])].map(
      ([each, label]) => ({
        label,
        checked: each === kind,
        run: () => choose(each === kind ? null : each),
      }),
    );
  return [menu(app, "Overlay", "M8 2l6 3.5L8 9 2 5.5zM2 9.5 8 13l6-3.5", choices), legend];
}
