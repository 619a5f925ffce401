/** Where the shapes written beside wires go, and how much room they have. */

import type { Net, Scene } from "../messages";
import type { PlacedBox } from "./arrange";
import type { Point, Way } from "./rows";
import { SMALL, widthOf } from "./text";

const LABEL_ROOM = 230;
const COVERING_ROOM = 130;

export const labelWidth = ({ label, was, stubs }: Net): number =>
  Math.max(
    widthOf(was === undefined ? label : `◆ ${label}`, SMALL),
    widthOf(was ?? "", SMALL),
    stubs ? 28 : 0,
  );

/** Each label goes on the side of its wire that the wire does not turn to, as far as the next obstacle. */
export function besideWires(
  scene: Scene,
  boxes: PlacedBox[],
  centres: Point[],
  rows: Point[][],
  ways: Way[],
  starts: number[],
) {
  const turns = new Map(scene.nets.map((net) => [net, { left: false, right: false }]));
  for (const { net, us } of ways) {
    if (Math.abs(us[1] - us[0]) > 16)
      Object.assign(turns.get(net) ?? {}, { [us[1] > us[0] ? "right" : "left"]: true });
  }
  const labels = scene.nets.map((net, at) => ({
    net,
    u: starts[at],
    row: centres[net.source].row,
    left: false,
    room: 0,
  }));
  const room = (label: (typeof labels)[number], way: number, covering = 0) => {
    const source = boxes[label.net.source];
    const taller = centres.filter((each, at) => each.row === label.row && boxes[at].h > source.h + 4);
    const distance = ({ u, half }: Point) => (u - label.u) * way - half;
    const lanes = rows[label.row].filter((each) => !each.half && distance(each) > 0);
    // Rather than be cut short, a label covers a little of the wires that pass by.
    const limits = [...taller.map(distance), ...lanes.map((lane) => Math.max(distance(lane), covering))];
    for (const other of labels) {
      const gap = other.row === label.row ? (other.u - label.u) * way : 0;
      const facing = other.left === way > 0 && other.room > 0;
      limits.push(facing && gap > 0 ? Math.max(gap / 2, gap - labelWidth(other.net) - 9) : gap);
    }
    return Math.min(LABEL_ROOM, ...limits.filter((limit) => limit > 0).map((limit) => limit - 9));
  };
  for (const label of labels) {
    const [onLeft, onRight, needed] = [room(label, -1), room(label, 1), labelWidth(label.net)];
    const { left, right } = turns.get(label.net) ?? {};
    const worth = (space: number, crossed?: boolean) => Math.min(space, needed) * (crossed ? 0.6 : 1);
    label.left = worth(onLeft, left) > worth(onRight, right);
    label.room = needed && 1;
  }
  return labels.map((label) => ({ ...label, room: room(label, label.left ? -1 : 1, COVERING_ROOM) }));
}
