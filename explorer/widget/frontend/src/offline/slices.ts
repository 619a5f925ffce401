/** Planes of the arrays that an exported page carries whole, cut as view/queries/slices.py does. */

import type { Cells, Shelved, Slice, View } from "../messages";
import { elements, MOST_CELLS } from "../panels/slices";
import type { Params } from "../source";
import type { Recording } from "./recording";

const MOST_TEXTS = 16;

/** The leading corner of an array. */
interface Corner {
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

function cut(from: Corner, wanted: View | null, minus?: Corner): Slice {
  const { whole, shape } = from;
  const asked = wanted?.at.length === shape.length ? wanted : whole.view;
  const view = { ...asked, at: asked.at.map((index, axis) => Math.max(Math.min(index, shape[axis] - 1), 0)) };
  const [first, second] = [planeReader(from, view), minus && planeReader(minus, view)];
  const isText = typeof first.read(0, 0) === "string";
  const [rows, columns] = first.sizes.map((size) =>
    Math.min(size, view.span ?? size, isText ? MOST_TEXTS : size),
  );
  const [down, across] = [rows, columns].map((size) => Math.ceil(size / MOST_CELLS) || 1);
  const [height, width] = [Math.ceil(rows / down), Math.ceil(columns / across)];
  const data: (number | string)[] = [];
  for (let row = 0; row < rows; row++)
    for (let column = 0; column < columns; column++) {
      const found = first.read(row, column);
      const value = second && !isText ? +found - +second.read(row, column) : found;
      const cell = Math.floor(row / down) * width + Math.floor(column / across);
      if (data[cell] === undefined || outranks(+value, +data[cell])) data[cell] = value;
    }
  return { ...whole, shape, view, data, height, width, steps: [down, across] };
}

/** Whether a cell is to show this element in place of that one: a NaN, or else the farthest from 0. */
function outranks(value: number, shown: number): boolean {
  return Number.isNaN(value) || Math.abs(value) > Math.abs(shown) || (value > 0 && value === -shown);
}

/** Of the first array, less the second if there is one. */
function shelvedSlice(recording: Recording, view: View | null, places: Shelved[]): Slice | string {
  if (!places.every((place) => !!place))
    return "This page has no values for it. Export with weights=True to keep more.";
  const [from, minus] = places.map(([number, shape]) => ({ whole: recording.get("arrays", number), shape }));
  if (minus && minus.shape.length !== from.shape.length)
    return "What was read and what was written differ in rank.";
  return cut(from, view, minus);
}

export function constantSlice(recording: Recording, { view, ...params }: Params<"constant_slice">) {
  const whole = recording.answer("constant_details", params)?.whole;
  return whole ? cut({ whole, shape: whole.shape }, view) : "Export with weights=True to see the elements.";
}

export function capturedSlice(recording: Recording, { graph, value, view }: Params<"captured_slice">) {
  return shelvedSlice(recording, view, [recording.get("captures", [graph, value])]);
}

export function stateSlice(recording: Recording, { name, inference, side, view }: Params<"state_slice">) {
  const sides = side === "difference" ? (["written", "read"] as const) : [side];
  const places = sides.map((each) => recording.find("states", [inference, each])?.[name] ?? null);
  return shelvedSlice(recording, view, places);
}
