/** Planes of tensors. */

import { fromBase64 } from "../files";
import type { Cells } from "../messages";

export const MOST_CELLS = 128;

export function elements({ data, wide }: Cells): ArrayLike<number | string> {
  if (typeof data !== "string") return data;
  const { buffer } = fromBase64(data);
  return wide ? new Float64Array(buffer) : new Float32Array(buffer);
}
