/** The bar of buttons above the graph. Every button is also a key. */

import type { App } from "./app";
import { fill, h, iconButton } from "./dom";
import type { GraphView } from "./graph/view";

/** A toolbar button that is also on the help card. */
export function tool(
  app: App,
  label: string,
  keys: string[],
  path: string,
  run: () => void,
): HTMLButtonElement {
  app.action({ label, keys, run });
  const button = iconButton(label, path, run);
  if (keys.length) button.title = `${label} (${keys[0]})`;
  return button;
}

export function stepTools(app: App): HTMLElement {
  const toEnd = () => (app.live ? app.command("run") : app.goto(app.history.steps.length - 1));
  const back = [
    tool(app, "First step", ["Home"], "M4 3v10M12 3.5v9L6 8z", () => app.goto(0)),
    tool(app, "Previous pass", ["p", ","], "M11 3.5v9L4.5 8z", () => app.goto(app.history.index - 1)),
  ];
  const forward = [
    tool(app, "Next pass", ["n", "."], "M5 3.5v9L11.5 8z", () => app.next()),
    tool(app, "Run to the end", ["End"], "M12 3v10M4 3.5v9L10 8z", toEnd),
  ];
  const title = h("div.title");
  const update = () => {
    const { index, format } = app.history;
    // Not `disabled`, which would drop the keyboard's focus.
    for (const button of back) button.ariaDisabled = String(!index);
    for (const button of forward) button.ariaDisabled = String(!app.hasNext);
    const { name, summary } = app.step;
    fill(title, h("b", {}, app.history.title), h("span", {}, `${index ? name : format} · ${summary}`));
  };
  app.on("history", update);
  update();
  return h("div.stepping", {}, back, forward, title);
}

export function viewTools(app: App, view: GraphView): HTMLElement[] {
  const { viewport } = view;
  app.action({ label: "Zoom in", keys: ["+", "="], run: () => viewport.zoomBy(1.25) });
  app.action({ label: "Zoom out", keys: ["-"], run: () => viewport.zoomBy(0.8) });
  app.action({ label: "Back to the start of the graph", keys: ["0"], run: () => view.toStart() });
  const fullScreen = () =>
    document.fullscreenElement ? document.exitFullscreen() : app.root.requestFullscreen();
  return [
    tool(app, "Expand all", ["e"], "M2.5 2.5h11v11h-11zM5.5 8h5M8 5.5v5", () => view.expandAll()),
    tool(app, "Collapse all", ["c"], "M2.5 2.5h11v11h-11zM5.5 8h5", () => view.collapseAll()),
    tool(app, "Fit", ["f"], "M2 5V2h3M11 2h3v3M14 11v3h-3M5 14H2v-3M6 6h4v4H6z", () => view.fit()),
    tool(app, "Full screen", ["F"], "M9.5 2.5h4v4M13.5 2.5 9.5 6.5M6.5 13.5h-4v-4M2.5 13.5l4-4", () =>
      app.busy(fullScreen()),
    ),
  ];
}
