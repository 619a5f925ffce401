/** The way from an Assign back to its ReadValue, round the boxes between. See view/export/variable_links.py. */

import { SIZE } from "../theme";
import type { Placed, PlacedBox } from "./arrange";
import { bounds, overlaps, type Rect } from "./geometry";
import { collect } from "./locate";

type Spot = [number, number];

const CLEAR = 11; // Half the gap between two boxes.
const MOST_LANES = 48;
const routes = new WeakMap<PlacedBox, Spot[]>();

const turned = ({ x, y, w, h }: Rect): Rect => ({ x: y, y: x, w: h, h: w });

/** In the graph's coordinates. It spares labels too if it can, and is worked out once an arrangement. */
export function linkRoute(root: Placed, writer: PlacedBox, reader: PlacedBox, sideways: boolean): Spot[] {
  let route = routes.get(writer);
  if (!route) {
    const inFlow = (rect: Rect) => (sideways ? turned(rect) : rect);
    const { y, h } = inFlow(bounds([writer, reader]));
    const band = inFlow({ x: 0, y: y - CLEAR, w: sideways ? root.h : root.w, h: h + 2 * CLEAR });
    const around = collect(root, (each) => overlaps(each, band));
    const boxes = around.filter(({ inner, w }) => !inner && w);
    const labels = [{ x: 0, y: 0, inner: root }, ...around].flatMap(({ x, y, inner }) =>
      (inner?.labels ?? []).map((label) => ({ ...label, x: x + label.x, y: y + label.y })),
    );
    const avoiding = (rects: Rect[]) => alongFreeLane(inFlow(writer), inFlow(reader), rects.map(inFlow));
    route = avoiding([...boxes, ...labels.filter((label) => label.w && overlaps(label, band))]);
    if (!route.length) route = avoiding(boxes);
    if (sideways) route = route.map(([u, v]) => [v, u]);
    routes.set(writer, route);
  }
  return route;
}

/** Empty if there is none: both boxes name the variable anyway. */
function alongFreeLane(writer: Rect, reader: Rect, near: Rect[]): Spot[] {
  const isFree = (points: Spot[]) =>
    points.slice(1).every(([x, y], at) => {
      const line = bounds([points[at], [x, y]].map(([x, y]) => ({ x, y, w: 0, h: 0 })));
      // A leg starts on its own box's edge, to within rounding.
      return !near.some((box) => overlaps({ x: box.x + 1, y: box.y + 1, w: box.w - 2, h: box.h - 2 }, line));
    });
  const detour = (lane: number) =>
    Math.abs(lane - writer.x - writer.w / 2) + Math.abs(lane - reader.x - reader.w / 2);
  const lanes = [...new Set(near.flatMap(({ x, w }) => [x - CLEAR, x + w + CLEAR]))];
  for (const lane of lanes.sort((a, b) => detour(a) - detour(b) || b - a).slice(0, MOST_LANES)) {
    const [out, back] = [writer, reader].map((box) => legs(box, lane).find(isFree));
    if (out && back && isFree([out[out.length - 1], back[back.length - 1]]))
      return [...out, ...back.reverse()];
  }
  return [];
}

/** From the box to the lane: out of its side, or past its neighbours. Above them are no labels. */
function legs({ x, y, w, h }: Rect, lane: number): Spot[][] {
  if (x < lane && lane < x + w) return [];
  const [side, way] = lane > x ? [x + w, 1] : [x, -1];
  const [middle, corner] = [y + SIZE.header / 2, side - way * CLEAR];
  const round = (edge: number, past: number): Spot[] => [
    [corner, edge],
    [corner, past],
    [lane, past],
  ];
  return [
    [
      [side, middle],
      [lane, middle],
    ],
    round(y, y - CLEAR),
    round(y + h, y + h + CLEAR),
  ];
}
