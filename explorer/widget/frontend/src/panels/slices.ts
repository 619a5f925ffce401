/** Planes of tensors. Mirrors view/slices.py. */

export const MOST_CELLS = 128;
const MOST_TEXTS = 16;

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
  const { buffer } = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  return wide ? new Float64Array(buffer) : new Float32Array(buffer);
}

/** The leading corner of an array. */
export interface Corner {
  whole: Cells;
  shape: number[];
}

/** Reads a plane by row and column, as 0 beyond the corner's edges. */
function planeReader({ whole, shape }: Corner, { rows, columns, at }: View) {
  const all = elements(whole);
  const strides = shape.map((_, axis) => whole.shape.slice(axis + 1).reduce((a, b) => a * b, 1));
  const start = at.reduce((offset, index, axis) => offset + index * strides[axis], 0);
  const isInside = at.every((index, axis) => index < shape[axis]);
  const [height, width] = [rows, columns].map((axis) => (axis === null ? 1 : shape[axis] - at[axis]));
  const [down, across] = [rows, columns].map((axis) => (axis === null ? 0 : strides[axis]));
  const read = (row: number, column: number) =>
    isInside && row < height && column < width ? all[start + row * down + column * across] : 0;
  return { read, sizes: isInside ? [height, width] : [0, 0] };
}

/** What `array_slice` does, for an exported page. */
export function cut(from: Corner, wanted: View | null, minus?: Corner): Slice {
  const { whole, shape } = from;
  const asked = wanted?.at.length === shape.length ? wanted : whole.view;
  const view = { ...asked, at: asked.at.map((index, axis) => Math.max(Math.min(index, shape[axis] - 1), 0)) };
  const [first, second] = [planeReader(from, view), minus && planeReader(minus, view)];
  const isText = typeof first.read(0, 0) === "string";
  const [rows, columns] = first.sizes.map((size) =>
    Math.min(size, isText ? MOST_TEXTS : (view.span ?? size)),
  );
  const [down, across] = [rows, columns].map((size) => Math.ceil(size / MOST_CELLS) || 1);
  const [height, width] = [Math.ceil(rows / down), Math.ceil(columns / across)];
  const data: (number | string)[] = [];
  for (let row = 0; row < rows; row++)
    for (let column = 0; column < columns; column++) {
      const found = first.read(row, column);
      const value = second && !isText ? +found - +second.read(row, column) : found;
      const cell = Math.floor(row / down) * width + Math.floor(column / across);
      if (data[cell] === undefined || Number.isNaN(value) || Math.abs(+value) > Math.abs(+data[cell]))
        data[cell] = value;
    }
  return { ...whole, shape, view, data, height, width, steps: [down, across] };
}
