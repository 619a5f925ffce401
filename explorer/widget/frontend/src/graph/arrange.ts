/** Gives a scene coordinates, with its open groups at their full size. */

import type { Box, Net, Scene } from "../messages";
import { SIZE } from "../theme";
import type { Rect } from "./geometry";
import { besideWires, labelWidth } from "./labels";
import { follow, point, spread } from "./rows";
import { TITLE, widthOf } from "./text";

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
  /** It ends at the wire, rather than starts there. */
  left: boolean;
}

/** A scene with coordinates, relative to the corner of its frame. */
export interface Placed {
  w: number;
  h: number;
  boxes: PlacedBox[];
  wires: Wire[];
  labels: Label[];
}

const OLD_SHAPE_HEIGHT = 12; // The struck-out line of a label.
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
  const centres = boxes.map((each) => point(each.box.row, each.box.x, across(each) / 2));
  const lanes = scene.nets.map((net) =>
    net.lanes.map((u, at) => point(centres[net.source].row + 1 + at, u, 0)),
  );
  const rows = spread(scene, centres, lanes, sideways ? SIDEWAYS_SQUEEZE : 1);
  const { ways, starts } = follow(scene, inners, centres, lanes, sideways);

  const depths = rows.map(() => 0);
  for (const each of boxes) depths[each.box.row] = Math.max(depths[each.box.row], along(each));
  const gaps = rows.map((): number => SIZE.rowGap);
  for (const { net, us } of ways) {
    const first = centres[net.source].row;
    if (sideways) gaps[first] = Math.max(gaps[first], Math.min(labelWidth(net), 110) + 22);
    else if (net.was) gaps[first] = Math.max(gaps[first], SIZE.rowGap + OLD_SHAPE_HEIGHT);
    for (let at = 1; at < us.length; at++) {
      // A wire that goes far across needs more room to turn.
      const turn = Math.min(SIZE.rowGap * 3, 20 + Math.abs(us[at] - us[at - 1]) / 12);
      gaps[first + at - 1] = Math.max(gaps[first + at - 1], Math.round(turn));
    }
  }

  const labelled = sideways
    ? scene.nets.map((net, at) => ({
        net,
        u: starts[at],
        room: gaps[centres[net.source].row] - 12,
        left: false,
      }))
    : besideWires(scene, boxes, centres, rows, ways, starts);

  const hasPorts = (kind: Box["kind"]) => scene.boxes.some((box) => box.kind === kind);
  const points = rows.flat();
  const titleRoom = owner ? widthOf(owner.title, TITLE) + 38 : 0;
  let low = Math.min(...points.map(({ u, half }) => u - half), points[0]?.u ?? 0) - SIZE.framePad;
  let high = Math.max(...points.map(({ u, half }) => u + half), points[0]?.u ?? 0) + SIZE.framePad;
  let v: number = hasPorts("in") ? PORT_MARGIN : sideways || !owner ? SIZE.framePad : SIZE.frameHeader + 4;
  if (sideways) low -= owner ? SIZE.frameHeader - 8 : 0;
  else {
    // The title shares the header with the ports.
    if (hasPorts("in")) low = Math.min(low, ...rows[0].map(({ u, half }) => u - half - titleRoom));
    for (const { net, u, room, left } of labelled) {
      const reach = 10 + Math.min(room, labelWidth(net));
      if (left) low = Math.min(low, u - reach);
      else high = Math.max(high, u + reach);
    }
    high = Math.max(high, low + titleRoom);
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
  const labels = labelled.flatMap(({ u, ...label }): Label[] => {
    const [x, y] = xy(u, foot(label.net.source));
    const { inner, box } = boxes[label.net.source];
    // An open group's values are labelled inside it, above their ports.
    return inner && box.item === undefined ? [] : [{ ...label, x, y }];
  });
  const [w, h] = sideways ? [Math.max(v, titleRoom), high - low] : [high - low, v];
  return { w, h, boxes, wires, labels };
}
