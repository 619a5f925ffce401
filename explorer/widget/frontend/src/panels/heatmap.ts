/** A plane of a tensor of any rank, with pickers for its axes. */

import type { App } from "../app";
import { fill, h } from "../dom";
import { count, numberText } from "../words";
import { colourScale, finiteRange, scaleLegend } from "./colour-scale";
import { keepingFocus } from "./controls";
import { serial } from "./refresh";
import { elements, MOST_CELLS, type Slice, type View } from "./slices";

const MOST_WRITTEN = { rows: 16, columns: 6 };
const MOVES: Record<string, number[]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** `refresh` asks again, and keeps the user's choice of plane. */
export type Heatmap = HTMLElement & { refresh(): void };

/** The request answers with a slice, or with why there is none. */
export function heatmap(app: App, method: string, params: () => object): Heatmap {
  const [pickers, picture] = [h("div.axes"), h("div")];
  /** What the user chose, if anything, and what the last answer made of it. */
  let view: View | null = null;
  let shown: View;
  let pickersFor = "";

  const refresh = serial(app, async () => {
    const slice = await app
      .ask<Slice | string>(method, { ...params(), view })
      .catch((error: Error) => error.message);
    pickers.hidden = typeof slice === "string";
    keepingFocus(element, () => {
      if (typeof slice === "string") return fill(picture, h("p.muted", {}, slice));
      fill(picture, slice.height ? draw(slice, choose) : h("p.muted", {}, "It has no elements."));
      // Rebuilding them would end the drag of a slider.
      const key = JSON.stringify([slice.shape, slice.view.rows, slice.view.columns]);
      if (key !== pickersFor) fill(pickers, axisPickers(slice, choose));
      pickersFor = key;
      shown = slice.view;
    });
  });
  function choose(change: (view: View) => Partial<View>): void {
    const from = view?.at.length === shown.at.length ? view : shown;
    view = { ...from, ...change(from) };
    refresh();
  }
  const element = Object.assign(h("div.heatmap", {}, pickers, picture), { refresh });
  refresh();
  return element;
}

type Choose = (change: (view: View) => Partial<View>) => void;

function axisPickers({ shape, view }: Slice, choose: Choose): HTMLElement[] {
  if (shape.length < 2) return [];
  const picker = (mine: "rows" | "columns", other: "rows" | "columns", arrow: string) => {
    const onchange = () =>
      choose((old) => {
        const axis = select.selectedIndex;
        const at = old.at.map((index, each) => ([axis, old.rows, old.columns].includes(each) ? 0 : index));
        return { [mine]: axis, [other]: old[other] === axis ? old[mine] : old[other], at, span: null };
      });
    const select = h(
      "select",
      { "aria-label": `Axis of the ${mine}`, "data-key": mine, onchange },
      shape.map((size, axis) => h("option", { selected: axis === view[mine] }, `axis ${axis} (${size})`)),
    );
    return h("label", {}, arrow, select);
  };
  const sliders = shape.flatMap((size, axis) => {
    if (size < 2 || axis === view.rows || axis === view.columns) return [];
    const place = h("output", {}, String(view.at[axis]));
    const oninput = () => {
      place.value = slider.value;
      choose((old) => ({ at: old.at.with(axis, slider.valueAsNumber) }));
    };
    const slider = h("input", {
      type: "range",
      max: size - 1,
      value: view.at[axis],
      "aria-label": `Index on axis ${axis}`,
      "data-key": `axis ${axis}`,
      oninput,
    });
    return h("label.wide", {}, `axis ${axis}`, slider, place);
  });
  return [picker("rows", "columns", "↓"), picker("columns", "rows", "→"), ...sliders];
}

function draw(slice: Slice, choose: Choose): HTMLElement[] {
  const { height, width, steps, view } = slice;
  const values = Array.from(elements(slice));
  const range = finiteRange(values);
  const colour = colourScale(range);
  const isText = typeof values[0] === "string";
  const isWritten = isText || (height <= MOST_WRITTEN.rows && width <= MOST_WRITTEN.columns);
  const isPooled = steps[0] * steps[1] > 1;

  const canvas = h("canvas", { width, height, style: `opacity: ${isWritten ? 0.55 : 1}` });
  const pixels = new ImageData(width, height);
  if (!isText) for (const [cell, value] of values.entries()) pixels.data.set(colour(+value), cell * 4);
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);

  const hint = isPooled ? `A cell is the largest of ${steps.map(count).join("×")}: click to zoom.` : "";
  const readout = h("small.readout", { "aria-live": "polite" });
  const cursor = h("i", { hidden: true });
  let [row, column] = [0, 0];
  const firstIndex = () =>
    view.at.map((index, axis) =>
      axis === view.rows ? index + row * steps[0] : axis === view.columns ? index + column * steps[1] : index,
    );
  const point = (down: number, across: number) => {
    [row, column] = [Math.max(0, Math.min(down, height - 1)), Math.max(0, Math.min(across, width - 1))];
    cursor.hidden = false;
    cursor.style.cssText = `top: ${(100 * row) / height}%; left: ${(100 * column) / width}%;
      height: ${100 / height}%; width: ${100 / width}%`;
    const value = numberText(values[row * width + column], 7);
    readout.textContent = `${isPooled ? "largest from " : ""}[${firstIndex().join(", ")}] = ${value}`;
  };
  const zoom = () => isPooled && choose(() => ({ at: firstIndex(), span: Math.max(...steps, 32) }));
  const leave = () => {
    cursor.hidden = true;
    readout.textContent = "";
  };
  const plane = h(
    "div.plane",
    {
      tabIndex: 0,
      role: "img",
      "aria-label": `Heatmap of ${height} by ${width} cells`,
      "data-key": "plane",
      style: `height: ${isWritten ? height * 20 : Math.min(Math.max(height * 5, 24), MOST_CELLS)}px;
        grid-template-columns: repeat(${width}, minmax(0, 1fr))`,
      onpointermove({ clientX, clientY }: PointerEvent) {
        const box = canvas.getBoundingClientRect();
        const [y, x] = [(clientY - box.top) / box.height, (clientX - box.left) / box.width];
        point(Math.floor(y * height), Math.floor(x * width));
      },
      onpointerleave: leave,
      onblur: leave,
      onclick: zoom,
      onkeydown(event: KeyboardEvent) {
        const move = MOVES[event.key];
        if (event.key === "Enter") zoom();
        else if (move) point(row + move[0], column + move[1]);
        else return;
        event.preventDefault();
      },
    },
    canvas,
    isWritten && values.map((value) => h("span", {}, numberText(value, width > 4 ? 2 : 3))),
    cursor,
  );

  const zoomOut = () =>
    choose(({ at, rows, columns }) => ({
      at: at.map((index, axis) => (axis === rows || axis === columns ? 0 : index)),
      span: null,
    }));
  const back = h("button.link", { hidden: !view.span, "data-key": "out", onclick: zoomOut }, "Zoom out");
  return [
    plane,
    h("div.under", {}, !isText && scaleLegend(values, range), readout),
    h("small", { hidden: !hint && !view.span }, hint, " ", back),
  ];
}
