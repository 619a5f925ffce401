/** A plane of a tensor of any rank, with pickers for its axes. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Field, Link, Note, Select, scrollWithin } from "../controls";
import { useAnswer, useStateFor } from "../hooks";
import type { Element as Place, Slice, View } from "../messages";
import { count, numberText } from "../words";
import { colourScale, finiteRange, ScaleLegend } from "./colour-scale";
import { elements, MOST_CELLS } from "./slices";

const MOST_WRITTEN = { rows: 16, columns: 6 };
const MOVES: Record<string, number[]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

interface HeatmapProps {
  /** Gives a slice, or why there is none. */
  load(view: View | null): Promise<Slice | string>;
  /** When one of these changes it asks again, and keeps the user's choice of plane. */
  inputs: unknown[];
  /** Which tensor it is. Another keeps the choice of plane, but not the zoom. */
  subject?: string;
  /** An element to go to and mark, whenever this is another object. */
  marked?: Place | null;
}

export function Heatmap({ load, inputs, subject, marked }: HeatmapProps) {
  const choice = useRef<{ view: View | null } & Pick<HeatmapProps, "subject" | "marked">>({ view: null });
  const [, redraw] = useState({});
  const last = choice.current;
  let chosen = last.view;
  if (marked && marked !== last.marked) chosen = marked.view;
  else if (chosen && subject !== last.subject) chosen = { ...chosen, at: planeStart(chosen), span: null };
  choice.current = { view: chosen, subject, marked };
  const ask = () => load(chosen).catch((error: Error) => error.message);
  const [slice] = useAnswer(ask, [chosen, ...inputs], { interim: true });
  if (typeof slice !== "object") return slice && <Note>{slice}</Note>;
  const view = chosen?.at.length === slice.shape.length ? chosen : slice.view;
  const choose = (change: Partial<View>) => {
    choice.current.view = { ...view, ...change };
    redraw({});
  };
  return (
    <div class="heatmap">
      {slice.shape.length > 1 && <AxisPickers shape={slice.shape} view={view} choose={choose} />}
      {slice.height ? <Plane {...{ slice, marked, choose }} /> : <Note>It has no elements.</Note>}
    </div>
  );
}

type Choosing = { choose(change: Partial<View>): void };

/** The view's place, at the start of its own axes and of `another`. */
const planeStart = ({ at, rows, columns }: View, another?: number) =>
  at.map((index, axis) => ([rows, columns, another].includes(axis) ? 0 : index));

function AxisPickers({ shape, view, choose }: { shape: number[]; view: View } & Choosing) {
  const options = shape.map((size, axis) => `axis ${axis} (${size})`);
  const picker = (mine: "rows" | "columns", other: "rows" | "columns", arrow: string) => {
    const pick = (axis: number) =>
      choose({
        [mine]: axis,
        [other]: view[view[other] === axis ? mine : other],
        at: planeStart(view, axis),
        span: null,
      });
    return (
      <label>
        {arrow}
        <Select aria-label={`Axis of the ${mine}`} options={options} chosen={view[mine] ?? 0} choose={pick} />
      </label>
    );
  };
  const slider = (size: number, axis: number) => {
    if (size < 2 || axis === view.rows || axis === view.columns) return null;
    const index = Math.min(view.at[axis], size - 1);
    const move = (text: string) => choose({ at: view.at.with(axis, Number(text)) });
    return (
      <label class="wide">
        axis {axis}
        <Field type="range" label={`Index on axis ${axis}`} max={size - 1} value={index} edit={move} />
        <output>{index}</output>
      </label>
    );
  };
  return (
    <div class="axes">
      {[picker("rows", "columns", "↓"), picker("columns", "rows", "→"), shape.map(slider)]}
    </div>
  );
}

/** The row and column of the cell that holds an element, if the plane has it. */
function cellOf({ view, steps, height, width }: Slice, index?: number[]): number[] | null {
  const shown = [view.rows, view.columns];
  if (index?.length !== view.at.length) return null;
  if (index.some((at, axis) => !shown.includes(axis) && at !== view.at[axis])) return null;
  const [row, column] = shown.map((axis, side) =>
    axis === null ? 0 : Math.floor((index[axis] - view.at[axis]) / steps[side]),
  );
  return row >= 0 && row < height && column >= 0 && column < width ? [row, column] : null;
}

function Plane({ slice, marked, choose }: { slice: Slice; marked?: Place | null } & Choosing) {
  const { height, width, steps, view } = slice;
  const canvas = useRef<HTMLCanvasElement>(null);
  const values = useMemo(() => Array.from(elements(slice)), [slice]);
  const range = useMemo(() => finiteRange(values), [slice]);
  const legend = useMemo(() => <ScaleLegend values={values} range={range} />, [slice]);
  const isText = typeof values[0] === "string";
  const isWritten = isText || (height <= MOST_WRITTEN.rows && width <= MOST_WRITTEN.columns);
  const isPooled = steps[0] * steps[1] > 1;
  useLayoutEffect(() => {
    const [pixels, colour] = [new ImageData(width, height), colourScale(range)];
    if (!isText) for (const [cell, value] of values.entries()) pixels.data.set(colour(+value), cell * 4);
    canvas.current?.getContext("2d")?.putImageData(pixels, 0, 0);
  }, [slice]);

  const [pointed, setCursor] = useStateFor<number[] | null>([height, width, view.span], null);
  const cursor = pointed ?? cellOf(slice, marked?.index);
  useLayoutEffect(() => {
    const whole = marked && canvas.current?.closest(".heatmap");
    if (whole) scrollWithin(whole.closest("[role=tabpanel]"), whole);
  }, [marked, height, width]);
  const [row, column] = cursor ?? [0, 0];
  const index = view.at.map(
    (at, axis) => at + (axis === view.rows ? row * steps[0] : axis === view.columns ? column * steps[1] : 0),
  );
  const clamp = (at: number, size: number) => Math.max(0, Math.min(Math.floor(at), size - 1));
  const point = (down: number, across: number) => setCursor([clamp(down, height), clamp(across, width)]);
  const zoom = () => isPooled && choose({ at: index, span: Math.max(...steps, 32) });
  const controls = {
    tabIndex: 0,
    onPointerMove({ clientX, clientY, currentTarget }: PointerEvent) {
      const box = (currentTarget as Element).getBoundingClientRect();
      point(((clientY - box.top) / box.height) * height, ((clientX - box.left) / box.width) * width);
    },
    onPointerLeave: () => setCursor(null),
    onBlur: () => setCursor(null),
    onClick: zoom,
    onKeyDown(event: KeyboardEvent) {
      const move = MOVES[event.key];
      if (event.key === "Enter") zoom();
      else if (move) point(row + move[0], column + move[1]);
      else return;
      event.preventDefault();
    },
  };
  const pixels = isWritten ? height * 20 : Math.min(Math.max(height * 5, 24), MOST_CELLS);
  const grid = `height: ${pixels}px; --rows: ${height}; --columns: ${width}`;
  const readout = `${isPooled ? "largest from " : ""}[${index.join(", ")}] = ${numberText(values[row * width + column], 7)}`;
  return (
    <>
      <div
        class="plane"
        role="img"
        aria-label={`Heatmap of ${height} by ${width} cells`}
        style={grid}
        {...controls}
      >
        <canvas ref={canvas} width={width} height={height} style={{ opacity: isWritten ? 0.55 : 1 }} />
        {isWritten && values.map((value) => <span>{numberText(value, width > 4 ? 2 : 3)}</span>)}
        {cursor && <i style={{ translate: `${100 * column}% ${100 * row}%` }} />}
      </div>
      <div class="under">
        {!isText && legend}
        <small class="readout" aria-live="polite">
          {cursor && readout}
        </small>
      </div>
      <small>
        {isPooled && `A cell is the largest of ${steps.map(count).join("×")}: click to zoom. `}
        {!!view.span && <Link onClick={() => choose({ at: planeStart(view), span: null })}>Zoom out</Link>}
      </small>
    </>
  );
}
