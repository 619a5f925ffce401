/** Planes of tensors. Mirrors view/queries/slices.py. */

import { fromBase64 } from "../dom";

export const MOST_CELLS = 128;

export interface View {
  rows: number | null;
  columns: number | null;
  at: number[];
  span: number | null;
}

/** As `whole_array` gives it. */
export interface Cells {
  dtype: string;
  shape: number[];
  view: View;
  data: string | ArrayLike<number | string>;
  wide: boolean;
}

/** As `array_slice` gives it. */
export interface Slice extends Cells {
  height: number;
  width: number;
  steps: [down: number, across: number];
}

export function elements({ data, wide }: Cells): ArrayLike<number | string> {
  if (typeof data !== "string") return data;
  const { buffer } = fromBase64(data);
  return wide ? new Float64Array(buffer) : new Float32Array(buffer);
}
