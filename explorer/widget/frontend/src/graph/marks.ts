/** Numbers laid over the graph: how many lit nodes a box holds, and its share of an overlay. */

import type { Lit } from "../app";
import { type Box, inputItem, slicesHeld } from "./scene";

/** Mirrors view/queries/overlays.py. */
export interface Overlay {
  title: string;
  unit: string;
  combine: "sum" | "max";
  /** Sorted. */
  nodes: number[];
  amounts: number[];
  sizes: Record<string, number>;
  unknown: number;
}

/** Amounts by item, combined over what each box stands for. */
class Tally {
  private readonly known = new WeakMap<Box, number | null>();

  constructor(
    private readonly items: ArrayLike<number>,
    private readonly amounts?: number[],
    private readonly combine: Overlay["combine"] = "sum",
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

// Light to dark in lightness alone, so that it reads with any colour vision.
export const HEAT = ["#fdf2c5", "#fbd786", "#f6ad55", "#e87f3f", "#c9533f", "#9a3350", "#63215a"];

export class Heat extends Tally {
  readonly total: number;
  readonly low: number;
  readonly high: number;
  readonly logarithmic: boolean;

  constructor(readonly overlay: Overlay) {
    super(overlay.nodes, overlay.amounts, overlay.combine);
    const { amounts, combine } = overlay;
    const largest = amounts.reduce((a, b) => Math.max(a, b), amounts[0] ?? 0);
    this.total = combine === "sum" ? amounts.reduce((a, b) => a + b, 0) : largest;
    const positive = amounts.filter((amount) => amount > 0);
    const smallest = amounts.reduce((a, b) => Math.min(a, b), largest);
    const leastPositive = positive.reduce((a, b) => Math.min(a, b), largest);
    this.high = combine === "sum" && positive.length ? positive.reduce((a, b) => a + b) : largest;
    this.logarithmic = smallest >= 0 && this.high > 100 * leastPositive;
    this.low = this.logarithmic ? Math.max(leastPositive, this.high / 1e5) : smallest;
  }

  /** A logarithmic scale has no place for 0, which is then left plain. */
  isOffScale(amount: number): boolean {
    return this.logarithmic && amount === 0;
  }

  /** An index into HEAT. */
  level(amount: number): number {
    const scaled = (number: number) => (this.logarithmic ? Math.log(Math.max(number, this.low)) : number);
    const share = (scaled(amount) - scaled(this.low)) / (scaled(this.high) - scaled(this.low) || 1);
    return Math.max(0, Math.min(HEAT.length - 1, Math.floor(share * HEAT.length)));
  }
}
