/** The picture as it is on screen, which JupyterLab saves in the widget's place. */

import type { App } from "./app";
import type { GraphView } from "./graph/view";
import type { Still } from "./lab/contract";

export function still(app: App, view: GraphView): Still | undefined {
  const { canvas, width } = view.viewport;
  if (!view.root) return;
  const { title, format, index } = app.history;
  const notes = [view.heat?.overlay.title, app.region?.label, app.lit?.label];
  const caption = [title, format, index && app.step.name, app.step.summary, ...notes].filter(Boolean);
  return { caption: caption.join(" · "), url: canvas.toDataURL("image/png"), width: Math.round(width) };
}
