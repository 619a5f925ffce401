/**
 * Places across the flow: making room in each row for open groups, and where wires meet boxes.
 *
 * `u` runs across the flow and `v` with it, so that one piece of code serves both directions.
 */

import { SIZE } from "../theme";
import type { Placed } from "./arrange";
import type { Net, Scene } from "./scene";

/** A box, or where a lane crosses a row. */
export interface Point {
  row: number;
  u: number;
  half: number;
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

/** Where a net meets a box: by value at the ports of an open group, else at one place on its edge. */
interface End {
  box: number;
  net: Net;
  towards: number;
  u: number;
  ports: Map<number, number>;
}

const LANE_GAP = 12;

export const point = (row: number, u: number, half: number): Point => ({
  row,
  u,
  half,
  line: { left: 0, right: 0 },
});

/** Push apart only what now overlaps, keeping straight edges straight. Returns each row from left to right. */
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
    const gap = left?.half && point.half ? SIZE.boxGap - 1 : LANE_GAP;
    if (left) pairs.push([left, point, left.half + point.half + gap - (point.u - left.u)]);
    rows[point.row].push(point);
  }
  for (const [a, b, overlap] of pairs) b.line.right = Math.max(b.line.right, a.line.right + overlap);
  pairs.sort((a, b) => b[0].u - a[0].u);
  for (const [a, b, overlap] of pairs) a.line.left = Math.max(a.line.left, b.line.left + overlap);
  for (const point of points) point.u += (point.line.right - point.line.left) / 2;
  return rows;
}

/** Every way through the scene, and where each net starts. */
export function route(
  scene: Scene,
  inners: (Placed | undefined)[],
  centres: Point[],
  lanes: Point[][],
  sideways: boolean,
) {
  const end = (box: number, net: Net, towards: number): End => ({
    box,
    net,
    towards,
    u: centres[box].u,
    ports: new Map(),
  });
  const settle = (kind: "in" | "out", ends: End[]) => {
    const onEdge = centres.map((): End[] => []);
    for (const each of ends) {
      const corner = centres[each.box].u - centres[each.box].half;
      const carried = new Set(inners[each.box] && each.net.values);
      for (const port of inners[each.box]?.boxes ?? []) {
        const u = corner + (sideways ? port.y + port.h / 2 : port.x + port.w / 2);
        for (const value of port.box.kind === kind ? (port.box.values ?? []) : [])
          if (carried.has(value)) each.ports.set(value, u);
      }
      if (each.ports.size) [each.u] = each.ports.values();
      else onEdge[each.box].push(each);
    }
    for (const [box, sharing] of onEdge.entries()) {
      sharing.sort((a, b) => a.towards - b.towards);
      const us = alongEdge(
        centres[box],
        sharing.map(({ towards }) => towards),
        kind === "in",
      );
      for (const [at, each] of sharing.entries()) each.u = us[at];
    }
  };
  const crossed = (index: number, reader: number) =>
    lanes[index].slice(0, centres[reader].row - centres[scene.nets[index].source].row - 1).map(({ u }) => u);

  const starts = scene.nets.map((net, index) =>
    end(net.source, net, (lanes[index][0] ?? centres[net.readers[0] ?? net.source]).u),
  );
  settle("out", starts);
  const stops = scene.nets.map((net, index) =>
    net.readers.map((reader) => end(reader, net, crossed(index, reader).at(-1) ?? starts[index].u)),
  );
  settle("in", stops.flat());

  const ways = scene.nets.flatMap((net, index) =>
    stops[index].flatMap((stop, at): Way[] => {
      const start = starts[index];
      const ends = net.values.map((value) => [
        start.ports.get(value) ?? start.u,
        stop.ports.get(value) ?? stop.u,
      ]);
      const distinct = new Map(ends.map((pair) => [String(pair), pair])).values();
      const between = crossed(index, stop.box);
      return [...distinct].map(([from, to]) => ({
        net,
        reader: stop.box,
        sides: net.sides[at],
        us: [from, ...between, to],
      }));
    }),
  );
  return { ways, starts: starts.map(({ u }) => u) };
}

/** Places on a box's edge for wires heading `towards` these (sorted), straight where they can be. */
function alongEdge({ u, half }: Point, towards: number[], arriving: boolean): number[] {
  const reach = Math.max(half - 10, half / 2);
  const single = towards.length === 1;
  if (single) return [arriving && Math.abs(towards[0] - u) <= reach * 0.6 ? towards[0] : u];
  const pitch = Math.min(11, (2 * reach) / (towards.length - 1));
  const us = towards.map((to) => (Math.abs(to - u) <= reach ? to : u + Math.sign(to - u) * reach * 0.7));
  for (let at = 1; at < us.length; at++) us[at] = Math.max(us[at], us[at - 1] + pitch);
  for (let at = us.length - 1; at >= 0; at--)
    us[at] = Math.min(us[at], (us[at + 1] ?? u + reach + pitch) - pitch);
  return us;
}
