/** The inside of one group as Python laid it out. */

import type { App, Mode } from "../app";
import type { Box, Scene, Target } from "../messages";

export const BEFORE = 1;
export const AFTER = 2;
const BOTH = 3;
export const CONTROL = -1;

export const shownIn = (mode: Mode, sides = BOTH): boolean =>
  mode === "diff" || (sides & (mode === "before" ? BEFORE : AFTER)) > 0;

/** An item is a node's id, or encodes an input or output that is no node (view/layout/wiring.py). */
export const itemTarget = (item: number): Target =>
  item >= 0 ? { node: item } : { value: Math.floor((-1 - item) / 2) % 2 ** 30 };

export const inputItem = (value: number): number => -1 - 2 * value;

export const parentKey = (key: string): string => key.slice(0, key.lastIndexOf("/"));

/** The index of the first number that is not below `wanted`. */
function bisect(sorted: ArrayLike<number>, wanted: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function holds(box: Box, item: number): boolean {
  if (!box.items) return box.item === item || !!box.hosted?.includes(item);
  const at = bisect(box.items, item);
  return at % 2 === 1 || box.items[at] === item;
}

/** The slices of `sorted` items that the box stands for. */
export function slicesHeld(box: Box, sorted: ArrayLike<number>): [from: number, to: number][] {
  const own = box.item === undefined ? [] : [box.item, ...(box.hosted ?? [])];
  const ranges = box.items ?? own.flatMap((item) => [item, item]);
  const slices: [number, number][] = [];
  for (let at = 0; at < ranges.length; at += 2)
    slices.push([bisect(sorted, ranges[at]), bisect(sorted, ranges[at + 1] + 1)]);
  return slices;
}

const KEYS_A_REQUEST = 3000;

/** The scenes of one pair of graphs, fetched as they are needed. A group that is not there has null. */
export class Scenes extends Map<string, Scene | null> {
  constructor(
    private readonly app: App,
    readonly graphs: { before: number; after: number },
  ) {
    super();
  }

  add(found: Record<string, Scene | null>): void {
    for (const [key, scene] of Object.entries(found)) if (!this.has(key)) this.set(key, scene);
  }

  /** Fetch some of these, for about `seconds` of the kernel's time. */
  async fetchSome(keys: string[], seconds: number): Promise<void> {
    this.add(await this.app.ask("scenes", { ...this.graphs, keys: keys.slice(0, KEYS_A_REQUEST), seconds }));
  }

  async fetch(keys: Iterable<string>): Promise<void> {
    let missing = [...keys];
    for (;;) {
      missing = missing.filter((key) => !this.has(key));
      if (!missing.length) return;
      await this.fetchSome(missing, 1);
    }
  }

  /** The keys of the groups directly inside one. */
  inside(key: string): string[] {
    return this.get(key)?.boxes.flatMap((box) => box.group ?? []) ?? [];
  }

  /** The groups around an item, outermost first; null if the graphs do not have it. */
  async pathTo(item: number): Promise<string[] | null> {
    const path: string[] = [];
    for (let key = ""; ; path.push(key)) {
      if (this.app.live && !this.has(key))
        this.add(await this.app.ask("scenes_around", { ...this.graphs, key, item }));
      await this.fetch([key]);
      const box = this.get(key)?.boxes.find((each) => holds(each, item));
      if (!box) return null;
      if (box.group === undefined || box.item === item || box.hosted?.includes(item)) return path;
      key = box.group;
    }
  }
}
