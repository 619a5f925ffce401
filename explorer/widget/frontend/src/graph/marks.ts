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

/** The amounts that the colours span. */
export interface Scale {
  low: number;
  high: number;
  logarithmic: boolean;
}

export class Heat extends Tally {
  scale: Scale = { low: 0, high: 0, logarithmic: false };
  /** Whether none of the boxes that it was last fitted to has an amount. */
  isIdle = false;

  constructor(readonly overlay: ShownOverlay) {
    super(overlay.nodes, overlay.amounts, overlay.combine);
    this.span(overlay.amounts);
  }

  /** Spread the colours over these boxes. Returns whether that changed anything. */
  fit(boxes: Box[]): boolean {
    const state = () => JSON.stringify([this.scale, this.isIdle]);
    const [old, amounts] = [state(), boxes.flatMap((box) => this.of(box) ?? [])];
    this.isIdle = !amounts.length;
    this.span(amounts);
    return state() !== old;
  }

  /** As view/queries/overlays.py does. */
  private span(given: number[]): void {
    const amounts = Float64Array.from(given).sort();
    if (!amounts.length) return;
    const [smallest, high] = [amounts[0], amounts[amounts.length - 1]];
    const least = amounts.find((amount) => amount > 0) ?? high;
    const logarithmic = this.overlay.unit !== "s" && smallest >= 0 && high > 100 * least;
    const linearLow = smallest === high ? Math.min(smallest, 0) : smallest;
    this.scale = { low: logarithmic ? Math.max(least, high / 1e5) : linearLow, high, logarithmic };
  }

  /** A logarithmic scale has no place for 0, which is then left plain. */
  isOffScale(amount: number): boolean {
    return this.scale.logarithmic && amount === 0;
  }

  /** An index into HEAT. */
  level(amount: number): number {
    const { low, high, logarithmic } = this.scale;
    const scaled = (number: number) => (logarithmic ? Math.log(Math.max(number, low)) : number);
    const share = (scaled(amount) - scaled(low)) / (scaled(high) - scaled(low) || 1);
    return Math.max(0, Math.min(HEAT.length - 1, Math.floor(share * HEAT.length)));
  }
}
