/** Keeps the values on ReadValue boxes current. */

import type { App } from "../app";
import type { GraphView } from "./view";

const SETTLE_MS = 150;

export function followVariables(app: App, view: GraphView): void {
  let askedFor: number | null = null;
  let due = 0;
  const show = (values: Record<string, string>) => {
    view.variables = values;
    view.repaint();
  };
  // Without an answer the boxes only lack their values.
  const refresh = () => app.ask("variable_values").then(show, () => {});

  view.afterPaint.push(() => {
    if (!view.variableEnds.length || askedFor === app.after) return;
    askedFor = app.after;
    refresh();
  });
  app.on("runner", (values) => {
    show(values);
    clearTimeout(due);
    due = setTimeout(refresh, SETTLE_MS);
  });
}
