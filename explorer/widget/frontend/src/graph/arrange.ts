/**
 * Makes room in a scene for its open groups, and joins the boxes with wires.
 *
 * The work is done along `u` (across the flow) and `v` (with it), so that it serves both directions.
 */

import { SIZE } from "../theme";
import type { Box, Net, Scene } from "./scene";

export interface Rect {
  x: number;
  y: number;
  w: number;
  h: number;
}

export interface PlacedBox extends Rect {
  box: Box;
  inner?: Placed;
}

/** One reader's way from the source: x, y pairs joined by straight lines or S-curves. */
export interface Wire {
  net: Net;
  reader: number;
  sides: number;
  points: number[];
}

export interface Label {
  net: Net;
  x: number;
  y: number;
  room: number;
}

/** A scene with coordinates, relative to the corner of its frame. */
export interface Placed {
  w: number;
  h: number;
  boxes: PlacedBox[];
  wires: Wire[];
  labels: Label[];
}

/** A box, or where a lane crosses a row. */
interface Point {
  row: number;
  u: number;
  half: number;
  /** Points in one straight line move together. */
  line: { left: number; right: number };
}

const LABEL_ROOM = 190;
const LETTER = 5.7;
const LANE_GAP = 12;
const PORT_MARGIN = 6;
const SIDEWAYS_SQUEEZE = 0.3; // Boxes are far lower than they are wide.

export function arrange(
  scene: Scene,
  inners: (Placed | undefined)[],
  sideways: boolean,
  owner?: Box,
): Placed {
  const boxes = scene.boxes.map((box, at): PlacedBox => {
    const inner = inners[at];
    return { box, inner, x: 0, y: 0, w: (inner ?? box).w, h: (inner ?? box).h };
  });
  const across = (rect: { w: number; h: number }) => (sideways ? rect.h : rect.w);
  const along = (rect: { w: number; h: number }) => (sideways ? rect.w : rect.h);
  const point = (row: number, u: number, half: number): Point => ({
    row,
    u,
    half,
    line: { left: 0, right: 0 },
  });
  const centres = boxes.map((each) => point(each.box.row, each.box.x, across(each) / 2));
  const lanes = scene.nets.map((net) =>
    net.lanes.map((u, at) => point(centres[net.source].row + 1 + at, u, 0)),
  );
  const rows = spread(scene, centres, lanes, sideways ? SIDEWAYS_SQUEEZE : 1);
  const { starts, ends } = attach(scene, boxes, centres, lanes, sideways);

  // Each way is a list of u, one a row, from the source's row to the reader's.
  const ways = scene.nets.flatMap((net, index) =>
    net.readers.flatMap((reader, at) => {
      const crossed = lanes[index]
        .slice(0, centres[reader].row - centres[net.source].row - 1)
        .map(({ u }) => u);
      const pairs = starts[index].flatMap((start) => ends[index][at].map((end) => [start, ...crossed, end]));
      return pairs.map((us) => ({ net, reader, sides: net.sides[at], us }));
    }),
  );

  const depths = rows.map(() => 0);
  for (const each of boxes) depths[each.box.row] = Math.max(depths[each.box.row], along(each));
  const gaps = rows.map((): number => SIZE.rowGap);
  for (const { net, us } of ways) {
    const first = centres[net.source].row;
    if (sideways) gaps[first] = Math.max(gaps[first], Math.min(net.label.length * LETTER, 110) + 22);
    for (let at = 1; at < us.length; at++) {
      // A wire that goes far across needs more room to turn.
      const turn = Math.min(SIZE.rowGap * 3, 20 + Math.abs(us[at] - us[at - 1]) / 12);
      gaps[first + at - 1] = Math.max(gaps[first + at - 1], Math.round(turn));
    }
  }

  const labelled = scene.nets.flatMap((net, index) => {
    const source = boxes[net.source];
    if (source.inner && source.box.item === undefined) return []; // It is labelled inside, above the port.
    const u = starts[index][0];
    const neighbours = scene.nets.flatMap((other, at) =>
      centres[other.source].row === source.box.row ? starts[at] : [],
    );
    const walls = rows[source.box.row].filter((each) => each.u > u && each !== centres[net.source]);
    const tall = boxes.filter((each) => each.box.row === source.box.row && along(each) > along(source) + 4);
    const limits = [
      ...neighbours,
      ...walls.filter((each) => !each.half).map((each) => each.u),
      ...tall.map((each) => centres[boxes.indexOf(each)].u - across(each) / 2),
    ];
    const room = Math.min(LABEL_ROOM, ...limits.filter((limit) => limit > u).map((limit) => limit - u - 9));
    return [{ net, u, room: sideways ? gaps[source.box.row] - 12 : room }];
  });

  const hasPorts = (kind: Box["kind"]) => scene.boxes.some((box) => box.kind === kind);
  const points = rows.flat();
  const titleRoom = owner ? owner.title.length * 7.4 + 44 : 0;
  let low = Math.min(...points.map(({ u, half }) => u - half), points[0]?.u ?? 0) - SIZE.framePad;
  let high = Math.max(...points.map(({ u, half }) => u + half), points[0]?.u ?? 0) + SIZE.framePad;
  let v: number = hasPorts("in") ? PORT_MARGIN : sideways || !owner ? SIZE.framePad : SIZE.frameHeader + 4;
  if (sideways) low -= owner ? SIZE.frameHeader - 8 : 0;
  else {
    // The title shares the header with the ports.
    if (hasPorts("in")) low = Math.min(low, ...rows[0].map(({ u, half }) => u - half - titleRoom));
    const labelEnds = labelled.map(({ net, u, room }) => u + 10 + Math.min(room, net.label.length * LETTER));
    high = Math.max(high, low + titleRoom, ...labelEnds);
  }
  const tops = depths.map((depth, row) => {
    const top = v;
    v += depth + (row < depths.length - 1 ? gaps[row] : 0);
    return top;
  });
  v += hasPorts("out") ? PORT_MARGIN : SIZE.framePad;

  const xy = (u: number, v: number) => (sideways ? [v, u - low] : [u - low, v]);
  boxes.forEach((each, at) => {
    [each.x, each.y] = xy(centres[at].u - across(each) / 2, tops[each.box.row]);
  });
  const foot = (at: number) => tops[centres[at].row] + along(boxes[at]);
  const wires = ways.map(({ us, ...way }): Wire => {
    const [source, reader] = [boxes[way.net.source], boxes[way.reader]];
    const first = source.box.row;
    const reach = (each: PlacedBox) => (each.inner && each.box.item === undefined ? PORT_MARGIN : 0);
    const corners = us.flatMap((u, at) => {
      const [top, bottom] = [tops[first + at], tops[first + at] + depths[first + at]];
      if (at === us.length - 1) return [...xy(u, top), ...xy(u, top + reach(reader))];
      return [...xy(u, at ? top : foot(way.net.source) - reach(source)), ...xy(u, bottom)];
    });
    return { ...way, points: corners };
  });
  const labels = labelled.map(({ net, u, room }): Label => {
    const [x, y] = xy(u, foot(net.source));
    return { net, x, y, room };
  });
  const [w, h] = sideways ? [Math.max(v, titleRoom), high - low] : [high - low, v];
  return { w, h, boxes, wires, labels };
}

/** Push apart only what now overlaps, keeping straight edges straight. Returns each row from left to right. */
function spread(scene: Scene, centres: Point[], lanes: Point[][], squeeze: number): Point[][] {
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

/** Where each net leaves its source and meets each reader: at the ports of an open group, else on the edge. */
function attach(scene: Scene, boxes: PlacedBox[], centres: Point[], lanes: Point[][], sideways: boolean) {
  type Wish = { towards: number; found: number[] };
  const settle = (kind: "in" | "out", wishes: (Wish & { at: number; net: Net })[]) => {
    const byBox = new Map<number, Wish[]>();
    for (const wish of wishes) {
      const corner = centres[wish.at].u - centres[wish.at].half;
      for (const port of boxes[wish.at].inner?.boxes ?? []) {
        if (port.box.kind === kind && port.box.values?.some((value) => wish.net.values.includes(value)))
          wish.found.push(corner + (sideways ? port.y + port.h / 2 : port.x + port.w / 2));
      }
      if (!wish.found.length) byBox.set(wish.at, [...(byBox.get(wish.at) ?? []), wish]);
    }
    for (const [at, sharing] of byBox) {
      sharing.sort((a, b) => a.towards - b.towards);
      const us = alongEdge(
        centres[at],
        sharing.map(({ towards }) => towards),
        kind === "in",
      );
      for (const [index, wish] of sharing.entries()) wish.found.push(us[index]);
    }
  };
  const leaving = scene.nets.map((net, index) => {
    const next = lanes[index][0] ?? centres[net.readers[0] ?? net.source];
    return { at: net.source, net, towards: next.u, found: [] as number[] };
  });
  settle("out", leaving);
  const arriving = scene.nets.map((net, index) =>
    net.readers.map((at) => {
      const lane = lanes[index][centres[at].row - centres[net.source].row - 2];
      return { at, net, towards: lane?.u ?? leaving[index].found[0], found: [] as number[] };
    }),
  );
  settle("in", arriving.flat());
  return {
    starts: leaving.map(({ found }) => found),
    ends: arriving.map((readers) => readers.map(({ found }) => found)),
  };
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
