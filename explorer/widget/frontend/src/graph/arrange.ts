/** Gives a scene coordinates, with its open groups at their full size. */

import type { Box, Net, Scene } from "../messages";
import { SIZE } from "../theme";
import type { Rect } from "./geometry";
import { type Label, labelRooms, placeLabel } from "./labels";
import { fitting, follow, linePortsUp, point, spread } from "./rows";
import { SMALL, TITLE, widthOf } from "./text";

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

/** A scene with coordinates, relative to the corner of its frame. */
export interface Placed {
  w: number;
  h: number;
  boxes: PlacedBox[];
  wires: Wire[];
  labels: Label[];
}

const BELOW_A_LABEL = 13; // Room for the tags and the arrowheads of the next row.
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
  const centres = boxes.map((each) => point(each.box.row, each.box.x, across(each) / 2, along(each)));
  const lanes = scene.nets.map((net) =>
    net.lanes.map((u, at) => point(centres[net.source].row + 1 + at, u, 0)),
  );
  const fitted = fitting(scene, centres, sideways);
  const rooms = labelRooms(scene.nets, sideways);
  // What leaves an open group, or only passes on into some, is labelled inside.
  const isFrame = (at: number) => !!inners[at] && scene.boxes[at].item === undefined;
  const isLabelled = ({ source, readers, stubs }: Net) =>
    !isFrame(source) && !(scene.boxes[source].kind === "in" && !stubs && readers.every(isFrame));
  for (const [at, net] of scene.nets.entries()) {
    const [{ wired, written, half }, room] = [centres[net.source], rooms[at]];
    const start = fitted(net.source, "out", net.start ?? 0);
    if (!isLabelled(net)) room.side = 0;
    for (const [end, side] of [-1, 1].entries()) {
      wired[end] = Math.max(wired[end], inners[net.source] ? half : side * start);
      if (side === room.side)
        written[end] = Math.max(
          written[end],
          side * start + room.across + SIZE.labelMargin / (sideways ? 3 : 1),
        );
    }
  }
  const rows = spread(scene, centres, lanes, sideways ? SIDEWAYS_SQUEEZE : 1);
  linePortsUp(scene, inners, centres, rows, sideways);
  const { ways, starts } = follow(scene, inners, centres, lanes, sideways, fitted);
  const labelled = scene.nets.flatMap((net, at) => {
    const [{ side, across, along }, { row, depth }] = [rooms[at], centres[net.source]];
    const ends = [starts[at] + 2 * side, starts[at] + side * (across + 2)];
    const inHeader = scene.boxes[net.source].passing;
    return side
      ? { row, inHeader, low: Math.min(...ends), high: Math.max(...ends), foot: depth + along }
      : [];
  });

  // Wires go straight through a row's depth, which takes in any label that they would cross, and then turn.
  const depths = rows.map((row) => Math.max(0, ...row.map(({ depth }) => depth)));
  const bottoms = depths.map((depth) => depth + SIZE.rowGap);
  const turns = rows.map(() => 0);
  // A row of ports without pills takes no room, but for the frame's own margins.
  const head = sideways || !owner ? SIZE.framePad : SIZE.frameHeader + 4;
  const last = rows.length - 1;
  if (last > 0 && !depths[0]) bottoms[0] = head - PORT_MARGIN;
  if (last > 0 && !depths[last]) bottoms[last - 1] = depths[last - 1] + SIZE.framePad - PORT_MARGIN;
  const inRow = Map.groupBy(labelled, ({ row }) => row);
  for (const { row, foot } of labelled) bottoms[row] = Math.max(bottoms[row], foot + BELOW_A_LABEL);
  for (const { net, us } of ways) {
    for (let at = 1, row = centres[net.source].row; at < us.length; at++, row++) {
      const [from, to] = [Math.min(us[at], us[at - 1]), Math.max(us[at], us[at - 1])];
      // A wire that goes far across needs more room to turn.
      const turn = Math.round(Math.min(SIZE.rowGap * 3, 18 + (to - from) / 12));
      if (to - from > 1) turns[row] = Math.max(turns[row], SIZE.leastTurn, turn);
      // One that turns towards the title passes below it.
      if (!row && !sideways && from < rows[0][0].u - 1 && scene.boxes[net.source].passing)
        depths[0] = Math.max(depths[0], SIZE.port);
      for (const { low, high, foot } of inRow.get(row) ?? [])
        if (from < high && low < to) depths[row] = Math.max(depths[row], foot);
    }
  }
  const gaps = depths.map((depth, row) => Math.max(bottoms[row] - depth, turns[row]));

  const hasPorts = (kind: Box["kind"]) => scene.boxes.some((box) => box.kind === kind);
  const points = rows.flat();
  const role = owner?.role ? widthOf(owner.role, SMALL) + SIZE.roleGap : 0;
  const titleRoom = owner ? widthOf(owner.title, TITLE) + role + 38 : 0;
  let low = Math.min(...points.map(({ u, half }) => u - half), points[0]?.u ?? 0) - SIZE.framePad;
  let high = Math.max(...points.map(({ u, half }) => u + half), points[0]?.u ?? 0) + SIZE.framePad;
  let v: number = hasPorts("in") ? PORT_MARGIN : head;
  const tail = hasPorts("out") ? PORT_MARGIN : SIZE.framePad;
  low = Math.min(low, ...labelled.map((label) => label.low - 3));
  high = Math.max(high, ...labelled.map((label) => label.high + 3));
  if (sideways) {
    low -= owner ? SIZE.frameHeader - 8 : 0;
    // The last ports must lie on the frame, however long its title.
    const length = [...depths, ...gaps.slice(0, -1)].reduce((sum, each) => sum + each, v + tail);
    if (last > 0) gaps[last - 1] += Math.max(0, titleRoom - length);
  } else {
    // The title shares the header with the ports.
    if (hasPorts("in")) low = Math.min(low, ...rows[0].map(({ u, half }) => u - half - titleRoom));
    for (const label of labelled) if (label.inHeader) low = Math.min(low, label.low - titleRoom);
    high = Math.max(high, low + titleRoom);
  }
  const tops = depths.map((depth, row) => {
    const top = v;
    v += depth + (row < depths.length - 1 ? gaps[row] : 0);
    return top;
  });
  v = Math.max(v, ...labelled.map(({ row, foot }) => tops[row] + foot));
  v += tail;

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
      if (at === us.length - 1)
        return [...xy(u, top), ...xy(u, reader.box.passing ? bottom : top + reach(reader))];
      return [...xy(u, at ? top : foot(way.net.source) - reach(source)), ...xy(u, bottom)];
    });
    return { ...way, points: corners };
  });
  const labels = scene.nets.flatMap((net, at) =>
    isLabelled(net) ? placeLabel(net, rooms[at], xy(starts[at], foot(net.source)), sideways) : [],
  );
  const [w, h] = sideways ? [Math.max(v, titleRoom), high - low] : [high - low, v];
  return { w, h, boxes, wires, labels };
}
