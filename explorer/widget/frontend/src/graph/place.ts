/** The user's place in the graph, as it is kept through a reload. */

import type { App } from "../app";
import { centre } from "./geometry";
import type { GraphView } from "./view";

export interface Place {
  open: string[] | "all";
  sideways: boolean;
  dimShapes: boolean;
  /** Where the camera was on this pair of graphs, if it had been moved. */
  camera?: { graphs: string; middle: [number, number]; zoom: number };
}

const graphsOf = (app: App): string => `${app.before} ${app.after}${app.folds ? " folded" : ""}`;

export function placeOf(app: App, { viewport, open, dimShapes }: GraphView, allOpen: boolean): Place {
  const { sideways, moved, area, zoom } = viewport;
  const camera = { graphs: graphsOf(app), middle: centre(area), zoom };
  return { open: allOpen ? "all" : [...open], sideways, dimShapes, ...(moved && { camera }) };
}

/** By the middle, since the canvas may now have another size. */
export function restoreCamera(app: App, { viewport }: GraphView, { camera }: Place): void {
  if (camera?.graphs !== graphsOf(app)) return;
  const { middle, zoom } = camera;
  viewport.set({ x: viewport.width / 2 - middle[0] * zoom, y: viewport.height / 2 - middle[1] * zoom, zoom });
}
