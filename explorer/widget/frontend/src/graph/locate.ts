/** Finding things in the arranged graph. Results are in the graph's coordinates. */

import type { Mode } from "../app";
import type { Box, BoxRow, Net } from "../messages";
import { SIZE } from "../theme";
import type { Placed, PlacedBox, Wire } from "./arrange";
import { centre, overlaps, type Rect } from "./geometry";
import { headerHeight, rowsShown } from "./paint-box";
import { holds, shownIn } from "./scene";

export interface Hit {
  /** The open groups around the point, outermost first. */
  around: PlacedBox[];
  /** A closed box, or an open group by its header. */
  box?: PlacedBox;
  row?: BoxRow;
  net?: Net;
}

const ORIGIN = { x: 0, y: 0 };

const moved = (placed: PlacedBox, by: { x: number; y: number }): PlacedBox => ({
  ...placed,
  x: placed.x + by.x,
  y: placed.y + by.y,
});

/** The boxes that pass `test`, and those inside the open ones among them. Outermost first. */
export function collect(root: Placed, test: (placed: PlacedBox) => boolean): PlacedBox[] {
  const found = root.boxes.filter(test);
  for (const outer of found)
    for (const each of outer.inner?.boxes ?? []) if (test(moved(each, outer))) found.push(moved(each, outer));
  return found;
}

/** The item's own box, or the closed group that hides it. */
export function findItem(root: Placed, item: number): PlacedBox | undefined {
  const holding = collect(root, ({ box }) => holds(box, item));
  // A function's ops are in each of its calls, of which only one may be open.
  const own = holding.find(({ box }) => !box.group || box.item === item);
  return own ?? holding.find(({ inner }) => !inner) ?? holding.at(-1);
}

export function findGroup(root: Placed, key: string): PlacedBox | undefined {
  return collect(root, ({ box }) => !!box.group && `${key}/`.startsWith(`${box.group}/`)).at(-1);
}

export function findSame(root: Placed, box: Box): PlacedBox | undefined {
  if (box.group) return findGroup(root, box.group);
  return box.item === undefined ? undefined : findItem(root, box.item);
}

/** Ops, terminals and closed groups within `area`, nearest to a point first. */
export function nearest(root: Placed, area: Rect, [x, y] = centre(area)): PlacedBox[] {
  const distance = (rect: Rect) => Math.hypot(centre(rect)[0] - x, centre(rect)[1] - y);
  return collect(root, (each) => overlaps(each, area))
    .filter(({ box, inner }) => !inner && !box.values)
    .sort((a, b) => distance(a) - distance(b));
}

export function hitAt(root: Placed, x: number, y: number, slack: number, mode: Mode): Hit {
  const under = collect(
    root,
    (each) => overlaps(each, { x, y, w: 0, h: 0 }) && shownIn(mode, each.box.sides),
  );
  const around = under.filter(({ inner }) => inner);
  const box = under.find(({ inner }) => !inner);
  if (box) {
    const line = Math.floor((y - box.y - headerHeight(box.box) - 2) / SIZE.row);
    return { around, box, row: rowsShown(box.box, mode)[line] };
  }
  const group = around.at(-1);
  if (group && y - group.y < Math.max(SIZE.frameHeader, 3 * slack)) return { around, box: group };
  const origin = group ?? ORIGIN;
  const { wires, labels } = group?.inner ?? root;
  const [u, v] = [x - origin.x, y - origin.y];
  const wire = wires.find((each) => shownIn(mode, each.sides) && passesNear(each, u, v, slack));
  const label = labels.find((each) => each.w && overlaps(each, { x: u, y: v, w: 0, h: 0 }));
  return { around, net: (wire ?? label)?.net };
}

/** A curve is taken as the straight line between its ends, which it stays close to. */
function passesNear({ points }: Wire, x: number, y: number, slack: number): boolean {
  for (let at = 2; at < points.length; at += 2) {
    const [x0, y0] = [points[at - 2], points[at - 1]];
    const [dx, dy] = [points[at] - x0, points[at + 1] - y0];
    const share = Math.max(0, Math.min(1, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1)));
    if (Math.hypot(x0 + share * dx - x, y0 + share * dy - y) <= slack + (dx && dy ? 4 : 0)) return true;
  }
  return false;
}
