/** Numbers laid over the graph: how many lit nodes a box holds, and its share of an overlay. */

import type { Lit } from "../app";
import type { Box, ShownOverlay } from "../messages";
import { HEAT } from "../theme";
import { inputItem, slicesHeld } from "./scene";

/** Amounts by item, combined over what each box stands for. */
class Tally {
  private readonly known = new WeakMap<Box, number | null>();

  constructor(
    private readonly items: ArrayLike<number>,
    private readonly amounts?: number[],
    private readonly combine: ShownOverlay["combine"] = "sum",
  ) {}

  /** Null if the box holds none of the items. */
  of(box: Box): number | null {
    let total = this.known.get(box);
    if (total === undefined) {
      total = null;
      for (const [from, to] of slicesHeld(box, this.items)) {
        for (let at = from; at < to; at++) {
          const amount = this.amounts?.[at] ?? 1;
          total = total === null ? amount : this.combine === "sum" ? total + amount : Math.max(total, amount);
        }
      }
      this.known.set(box, total);
    }
    return total;
  }
}

export class Light extends Tally {
  readonly values: Set<number>;

  constructor(readonly lit: Lit) {
    super(Float64Array.from(new Set([...(lit.nodes ?? []), ...(lit.values ?? []).map(inputItem)])).sort());
    this.values = new Set(lit.values);
  }
}

export class Heat extends Tally {
  constructor(readonly overlay: ShownOverlay) {
    super(overlay.nodes, overlay.amounts, overlay.combine);
  }

  /** A logarithmic scale has no place for 0, which is then left plain. */
  isOffScale(amount: number): boolean {
    return this.overlay.logarithmic && amount === 0;
  }

  /** An index into HEAT. */
  level(amount: number): number {
    const { low, high, logarithmic } = this.overlay;
    const scaled = (number: number) => (logarithmic ? Math.log(Math.max(number, low)) : number);
    const share = (scaled(amount) - scaled(low)) / (scaled(high) - scaled(low) || 1);
    return Math.max(0, Math.min(HEAT.length - 1, Math.floor(share * HEAT.length)));
  }
}
