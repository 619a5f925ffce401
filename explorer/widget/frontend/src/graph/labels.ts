/** The room that the shapes written beside wires take. None is ever cut. See view/layout/label_room.py. */

import type { Net } from "../messages";
import { SIZE } from "../theme";
import type { Rect } from "./geometry";
import { SMALL, widthOf } from "./text";

/** The area of the text, with the point where its wire starts. */
export interface Label extends Rect {
  net: Net;
  start: number[];
  /** It ends at the wire, rather than starts there. */
  left: boolean;
}

/** A label's extent across the flow and along it, and the side of its wire that it is on: 1, -1 or 0. */
export interface Room {
  across: number;
  along: number;
  side: number;
}

const CLEAR_OF_RINGS = 5;
const ABOVE_THE_WIRE = 2;

export const labelWidth = ({ label, was, note, stubs }: Net): number =>
  Math.max(
    widthOf(was === undefined ? label : `◆ ${label || "?"}`, SMALL),
    widthOf(was || note || "", SMALL),
    stubs ? 28 : 0,
  );

const labelHeight = ({ was, note, stubs }: Net): number => SIZE.labelLine * (was || note || stubs ? 2 : 1);

/** Sideways a box's wires are too close for text between them, so only the outer two have labels. */
export function labelRooms(nets: Net[], sideways: boolean): Room[] {
  const siblings = sideways ? Map.groupBy(nets, ({ source }) => source) : null;
  return nets.map((net) => {
    const [w, h] = [labelWidth(net), labelHeight(net)];
    if (!siblings)
      return { across: SIZE.labelGap + w, along: CLEAR_OF_RINGS + h, side: w && (net.side ?? 1) };
    const [start, starts] = [net.start ?? 0, siblings.get(net.source)?.map((each) => each.start ?? 0) ?? []];
    const side = start === Math.min(...starts) ? -1 : Number(start === Math.max(...starts));
    return { across: ABOVE_THE_WIRE + h, along: CLEAR_OF_RINGS + 3 + w, side: w && side };
  });
}

export function placeLabel(net: Net, { side }: Room, start: number[], sideways: boolean): Label {
  const [w, h, [x, y]] = [side && labelWidth(net), labelHeight(net), start];
  const corner = sideways
    ? { x: x + CLEAR_OF_RINGS + 3, y: side < 0 ? y - ABOVE_THE_WIRE - h : y + ABOVE_THE_WIRE }
    : { x: side < 0 ? x - SIZE.labelGap - w : x + SIZE.labelGap, y: y + CLEAR_OF_RINGS };
  return { net, start, left: !sideways && side < 0, w, h, ...corner };
}
