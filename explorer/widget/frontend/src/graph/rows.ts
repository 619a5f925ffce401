/**
 * Places across the flow: making room in each row for open groups, and following the routes that Python chose.
 *
 * `u` runs across the flow and `v` with it, so that one piece of code serves both directions.
 */

import type { Net, Scene } from "../messages";
import { SIZE } from "../theme";
import type { Placed } from "./arrange";

/** A box, or where a lane crosses a row. */
export interface Point {
  row: number;
  u: number;
  half: number;
  /** Along the flow. */
  depth: number;
  /** How far to the left and to the right its wires start, and its labels end. */
  wired: [number, number];
  written: [number, number];
  /** Points in one straight line are pushed together, this far each way. */
  line: { left: number; right: number };
}

/** One reader's way from the source: a `u` for each row from the one to the other. */
export interface Way {
  net: Net;
  reader: number;
  sides: number;
  us: number[];
}

const LANE_GAP = 12;
const STRAIGHT = 0.25; // Of a box's width: how far off its middle its only wire may come straight in.

export const point = (row: number, u: number, half: number, depth = 0): Point => ({
  row,
  u,
  half,
  depth,
  wired: [0, 0],
  written: [0, 0],
  line: { left: 0, right: 0 },
});

/** How far apart two neighbours must be, for the label of the first. `side` is 1 if that is on its right. */
function beside(own: Point, side: 0 | 1, other: Point): number {
  const facing = Math.max(
    other.wired[1 - side],
    other.written[1 - side],
    other.depth > own.depth ? other.half : 0,
  );
  return own.written[side] && own.written[side] + facing;
}

/** The least distance between the middles of two neighbours. */
function apart(left: Point, right: Point): number {
  const gap = left.half && right.half ? SIZE.boxGap - 1 : LANE_GAP;
  return Math.max(left.half + right.half + gap, beside(left, 1, right), beside(right, 0, left));
}

/** Push apart only what overlaps, labels included, keeping straight edges straight. Returns each row from left to right. */
export function spread(scene: Scene, centres: Point[], lanes: Point[][], squeeze: number): Point[][] {
  const joins = scene.nets.flatMap((net, index) => {
    const trunk = [centres[net.source], ...lanes[index]];
    const below = [...lanes[index], ...net.readers.map((reader) => centres[reader])];
    return below.map((lower) => [trunk[lower.row - trunk[0].row - 1], lower]);
  });
  joins.sort((a, b) => a[1].row - b[1].row);
  for (const [upper, lower] of joins) if (upper.u === lower.u) lower.line = upper.line;

  const points = [...centres, ...lanes.flat()].sort((a, b) => a.u - b.u);
  const rows = Array.from({ length: Math.max(0, ...points.map(({ row }) => row + 1)) }, (): Point[] => []);
  const pairs: [Point, Point, number][] = [];
  for (const point of points) {
    point.u *= squeeze;
    const left = rows[point.row].at(-1);
    if (left) pairs.push([left, point, apart(left, point) - (point.u - left.u)]);
    rows[point.row].push(point);
  }
  for (const [a, b, overlap] of pairs) b.line.right = Math.max(b.line.right, a.line.right + overlap);
  pairs.sort((a, b) => b[0].u - a[0].u);
  for (const [a, b, overlap] of pairs) a.line.left = Math.max(a.line.left, b.line.left + overlap);
  for (const point of points) point.u += (point.line.right - point.line.left) / 2;
  return rows;
}

/** Where each value passes the border of an open group. */
function portsOf(inner: Placed | undefined, { u, half }: Point, kind: "in" | "out", sideways: boolean) {
  const ports = new Map<number, number>();
  for (const { box: port, x, y, w, h } of inner?.boxes ?? [])
    for (const value of (port.kind === kind && port.values) || [])
      ports.set(value, u - half + (sideways ? y + h / 2 : x + w / 2));
  return ports;
}

/** Put ports in line with those of an open group beside them, if their row has the room. */
export function linePortsUp(
  { boxes, nets }: Scene,
  inners: (Placed | undefined)[],
  centres: Point[],
  rows: Point[][],
  sideways: boolean,
): void {
  const facing = new Map<Point, number>();
  for (const { source, readers, values } of nets)
    for (const reader of readers) {
      const [kind, port, group] =
        boxes[source].kind === "in" ? (["in", source, reader] as const) : (["out", reader, source] as const);
      if (boxes[port].kind !== kind || !inners[group] || boxes[reader].row !== boxes[source].row + 1)
        continue;
      const ports = portsOf(inners[group], centres[group], kind, sideways);
      const u = values.map((value) => ports.get(value)).find((each) => each !== undefined);
      if (u !== undefined) facing.set(centres[port], u);
    }
  for (const row of facing.size ? [rows[0], rows[rows.length - 1]] : []) {
    const us = row.map((port) => facing.get(port) ?? port.u);
    if (row.every((port, at) => !at || us[at] - us[at - 1] >= apart(row[at - 1], port) - 1))
      for (const [at, port] of row.entries()) port.u = us[at];
  }
}

type Fitting = (box: number, kind: "in" | "out", offset: number) => number;

/** The offsets of wires were chosen for a box's width. Sideways, those of each edge are fitted to its height. */
export function fitting({ nets }: Scene, centres: Point[], sideways: boolean): Fitting {
  if (!sideways) return (_box, _kind, offset) => offset;
  const onEdge = centres.map(() => ({ in: [] as number[], out: [] as number[] }));
  for (const { source, readers, start = 0, stops } of nets) {
    onEdge[source].out.push(start);
    for (const [at, reader] of readers.entries()) onEdge[reader].in.push(stops?.[at] ?? 0);
  }
  return (box, kind, offset) => {
    const [low, high] = [Math.min(...onEdge[box][kind]), Math.max(...onEdge[box][kind])];
    return (offset - (low + high) / 2) * Math.min(1, centres[box].half / (high - low || 1));
  };
}

/** Every way through the scene, and where each net starts. See view/layout/routing.py for the ends. */
export function follow(
  { nets }: Scene,
  inners: (Placed | undefined)[],
  centres: Point[],
  lanes: Point[][],
  sideways: boolean,
  fitted: Fitting,
) {
  /** For each of the net's values: its port if the box is an open group, else the place on the edge. */
  const ends = (net: Net, box: number, kind: "in" | "out", offset: number) => {
    const ports = portsOf(inners[box], centres[box], kind, sideways);
    return net.values.map((value) => ports.get(value) ?? centres[box].u + offset);
  };

  const starts = nets.map((net) => ends(net, net.source, "out", fitted(net.source, "out", net.start ?? 0)));
  const ways = nets.flatMap((net, index) =>
    net.readers.flatMap((reader, at): Way[] => {
      const { row, u, half } = centres[reader];
      const between = lanes[index].slice(0, row - centres[net.source].row - 1).map((lane) => lane.u);
      const [stop, above] = [net.stops?.[at] ?? null, (between.at(-1) ?? starts[index][0]) - u];
      const alone = Math.abs(above) <= STRAIGHT * 2 * half ? above : 0;
      const stops = ends(net, reader, "in", stop === null ? alone : fitted(reader, "in", stop));
      const all = stops.map((to, value) => [starts[index][value], ...between, to]);
      const distinct = new Map(all.map((us) => [`${us[0]} ${us.at(-1)}`, us])).values();
      return [...distinct].map((us) => ({ net, reader, sides: net.sides[at], us }));
    }),
  );
  return { ways, starts: starts.map(([u]) => u) };
}
