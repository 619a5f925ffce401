/** A small chart of one quantity over inferences. */

import { h, icon } from "../dom";

export interface Mark {
  inference: number;
  /** The least and the most in the run of inferences that starts here. */
  range: [number, number] | null;
  flagged: boolean;
}

export interface Plot {
  title: string;
  marks: Mark[];
  count: number;
  current: number;
  format(value: number): string;
  pick(inference: number): void;
}

export function plot({ title, marks, count, current, format, pick }: Plot): HTMLElement {
  const all = marks.flatMap(({ range }) => range ?? []);
  const [low, top] = [Math.min(...all), Math.max(...all)];
  const span = top > low ? `${format(low)} – ${format(top)}` : all.length ? format(top) : "none";
  // It is drawn on an icon's 16 × 16 grid, which is then stretched.
  const x = (inference: number) => (16 * inference) / Math.max(count - 1, 1);
  const y = (value: number) => (top > low ? 15 - (14 * (value - low)) / (top - low) : 8);
  const line = marks.map(({ inference, range }, at) =>
    range ? `${marks[at - 1]?.range ? "L" : "M"}${x(inference)} ${y(range[0])}V${y(range[1])}` : "",
  );
  const flags = marks.map(({ inference, flagged }) => (flagged ? `M${x(inference)} 14V16` : ""));
  const layers = [line.join(""), flags.join(""), `M${x(current)} 0V16`].map(icon);
  for (const layer of layers) layer.setAttribute("preserveAspectRatio", "none");
  const onclick = ({ clientX }: MouseEvent) => {
    const { left, width } = area.getBoundingClientRect();
    pick(Math.round(((clientX - left) / width) * (count - 1)));
  };
  const label = `${title} over ${count} inferences: ${span}`;
  const area = h("div", { onclick, role: "img", "aria-label": label }, h("small", {}, title), layers);
  return h("figure.plot", {}, area, h("small", {}, span));
}
