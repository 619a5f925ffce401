/** The user's place in the graph, as it is kept through a reload. */

import type { App } from "../app";
import { centre } from "./geometry";
import type { GraphView } from "./view";

export interface Place {
  open: string[] | "all";
  sideways: boolean;
  dimShapes: boolean;
  /** Where the camera was on this pair of graphs, if it had been moved. */
  camera?: { graphs: string; middle: number; top: number; zoom: number };
}

const graphsOf = (app: App): string => `${app.before} ${app.after}${app.folds ? " folded" : ""}`;

export function placeOf(app: App, { viewport, open, dimShapes }: GraphView, allOpen: boolean): Place {
  const { sideways, moved, area, zoom } = viewport;
  const camera = { graphs: graphsOf(app), middle: centre(area)[0], top: area.y, zoom };
  return { open: allOpen ? "all" : [...open], sideways, dimShapes, ...(moved && { camera }) };
}

/** By the middle of the top edge, which stays put when the canvas changes size, as it may still do. */
export function restoreCamera(app: App, { viewport }: GraphView, { camera }: Place): void {
  if (camera?.graphs !== graphsOf(app)) return;
  const { middle, top, zoom } = camera;
  viewport.set({ x: viewport.width / 2 - middle * zoom, y: -top * zoom, zoom });
}
