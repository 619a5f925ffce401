/** Planes of tensors. Mirrors view/slices.py. */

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

/** What `array_slice` does, for an exported page. Its arrays are small, so each element has a cell. */
export function cut(from: Corner, wanted: View | null, minus?: Corner): Slice {
  const { whole, shape } = from;
  const { rows, columns, at: asked } = wanted?.at.length === shape.length ? wanted : whole.view;
  const at = asked.map((index, axis) => Math.max(Math.min(index, shape[axis] - 1), 0));
  const [height, width] = [rows, columns].map((axis) =>
    shape.includes(0) ? 0 : axis === null ? 1 : shape[axis],
  );
  const reader = ({ whole, shape }: Corner) => {
    const all = elements(whole);
    return (index: number[]) =>
      index.some((place, axis) => place >= shape[axis])
        ? 0
        : all[index.reduce((offset, place, axis) => offset * whole.shape[axis] + place, 0)];
  };
  const [first, second] = [reader(from), minus && reader(minus)];
  const data = Array.from({ length: height * width }, (_, cell) => {
    const index = at.map((place, axis) =>
      axis === rows ? Math.floor(cell / width) : axis === columns ? cell % width : place,
    );
    return second ? +first(index) - +second(index) : first(index);
  });
  return { ...whole, shape, view: { rows, columns, at, span: null }, data, height, width, steps: [1, 1] };
}
