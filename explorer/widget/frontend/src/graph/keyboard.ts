/** Walking the graph from the keyboard. */

import type { App } from "../app";
import type { PlacedBox } from "./arrange";
import { centre, overlaps } from "./geometry";
import { collect, nearest } from "./locate";
import { itemTarget, shownIn } from "./scene";
import type { GraphView } from "./view";

const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const SEARCH_RADIUS = 4000;
const PAN_STEP = 80;

export function handleKeyboard(app: App, view: GraphView): void {
  const { viewport } = view;

  function land(placed: PlacedBox): void {
    const { box } = placed;
    app.select(box.item === undefined ? null : itemTarget(box.item));
    view.cursor = box.group ?? null;
    viewport.bringIntoView(placed);
  }

  /** The nearest box that way, where straight ahead counts as nearer. */
  function move(dx: number, dy: number): void {
    const { root } = view;
    const from = view.selectedBox();
    if (!root) return;
    // From an open group, the way on is into it.
    const [x, y] = !from ? centre(viewport.area) : from.inner ? [from.x + from.w / 2, from.y] : centre(from);
    const area = { x: x - SEARCH_RADIUS, y: y - SEARCH_RADIUS, w: 2 * SEARCH_RADIUS, h: 2 * SEARCH_RADIUS };
    const cost = (to: PlacedBox) => {
      const [u, v] = [centre(to)[0] - x, centre(to)[1] - y];
      const ahead = u * dx + v * dy;
      return ahead > (dx ? to.w : to.h) / 2
        ? ahead + 2.5 * Math.abs(u * dy + v * dx)
        : Number.POSITIVE_INFINITY;
    };
    const near = nearest(root, area, [x, y]).filter(({ box }) => shownIn(app.mode, box.sides));
    const next = from
      ? near.filter((to) => Number.isFinite(cost(to))).sort((a, b) => cost(a) - cost(b))
      : near;
    if (next.length) land(next[0]);
  }

  function closeAround(): void {
    const from = view.selectedBox();
    const around = from && view.root && collect(view.root, (each) => !!each.inner && overlaps(each, from));
    const key = from?.inner ? from.box.group : around?.at(-1)?.box.group;
    if (!key) return;
    view.cursor = key;
    view.toggle(key);
  }

  const way = (key: string) => ARROWS[key.replace("Shift+", "") as keyof typeof ARROWS] as [number, number];
  const arrows = Object.keys(ARROWS);
  app.action({ label: "Select the next box that way", keys: arrows, run: (key) => move(...way(key)) });
  app.action({
    label: "Pan",
    keys: arrows.map((key) => `Shift+${key}`),
    run: (key) => viewport.pan(-way(key)[0] * PAN_STEP, -way(key)[1] * PAN_STEP),
  });
  app.action({
    label: "Open or close the group",
    keys: ["Enter"],
    run() {
      const key = view.selectedBox()?.box.group;
      if (key) view.toggle(key);
    },
  });
  app.action({ label: "Close the group around", keys: ["Backspace"], run: closeAround });
}
