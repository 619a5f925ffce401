/** Where the camera goes when nothing tells it where to look. */

import type { Placed, PlacedBox } from "./arrange";
import { type Camera, centre, overlaps } from "./geometry";
import { nearest } from "./locate";
import { READABLE_ZOOM, type Viewport } from "./viewport";

const NARROW_ZOOM = 0.62;
const ENOUGH_OPS = 8;
const SCREENS_SEARCHED = 5;
const MOST_CANDIDATES = 300;

/** A readable view of where the graph begins. */
export function startView(root: Placed, viewport: Viewport): Camera {
  const { sideways } = viewport;
  // A little less than readable is better than cutting off the sides.
  const acrossFits = viewport.fitting(sideways ? { w: 1, h: root.h } : { w: root.w, h: 1 });
  const least = acrossFits > NARROW_ZOOM ? Math.min(READABLE_ZOOM, acrossFits) : READABLE_ZOOM;
  const camera = viewport.framing({ x: 0, y: 0, w: root.w, h: root.h }, least, 1.15);
  const area = viewport.areaOf(camera);
  const [room, size] = sideways ? [area.h, root.h] : [area.w, root.w];
  if (size <= room) return camera;
  // In a graph wider than the view, the middle may be empty: go to where the first boxes are.
  const band = sideways ? { ...area, y: 0, h: root.h } : { ...area, x: 0, w: root.w };
  const places = nearest(root, band).map((each) => centre(each)[sideways ? 1 : 0]);
  const middle = places.sort((a, b) => a - b)[places.length >> 1] ?? size / 2;
  const shift = (size / 2 - Math.max(room / 2, Math.min(size - room / 2, middle))) * camera.zoom;
  return sideways ? { ...camera, y: camera.y + shift } : { ...camera, x: camera.x + shift };
}

/** With everything open the start can be all frames and wires. Then this is the fullest view near it. */
export function busyView(root: Placed, viewport: Viewport): Camera {
  const { sideways } = viewport;
  const start = startView(root, viewport);
  const { w, h } = viewport.areaOf(start);
  const band = sideways ? { w: w * SCREENS_SEARCHED, h: root.h } : { w: root.w, h: h * SCREENS_SEARCHED };
  const ops = nearest(root, { x: 0, y: 0, ...band }).filter(({ box }) => box.kind === "op");
  const seen = (camera: Camera) => ops.filter((op) => overlaps(op, viewport.areaOf(camera))).length;
  if (seen(start) >= Math.min(ENOUGH_OPS, ops.length / 2)) return start;
  const around = (op: PlacedBox) => viewport.framing(op, start.zoom, start.zoom);
  const scored = ops.slice(0, MOST_CANDIDATES).map((op) => [seen(around(op)), around(op)] as const);
  return scored.sort((a, b) => b[0] - a[0])[0][1];
}
