/** A constant's elements: statistics, a histogram, and how to get them in Python. */

import type { App } from "../app";
import { type Child, facts, fill, h, problems, section } from "../dom";
import { count, numberText, quantity } from "../words";
import { heatmap } from "./heatmap";

interface Statistics {
  minimum: number;
  maximum: number;
  mean: number;
  deviation: number;
  zeros: number;
  nans: number;
  infinities: number;
  histogram: number[];
}

interface Constant {
  shape: number[];
  bytes: number;
  absent?: string;
  /** An exported page of a large model leaves out its largest weights. */
  unread?: boolean;
  elements?: string;
  statistics?: Statistics | null;
}

/** It fills in when the data has been read, which can take a while. */
export function describeConstant(app: App, graph: number, value: number, name: string): HTMLElement {
  const element = h("div");
  app.ask<Constant | null>("constant_details", { graph, value }).then((constant) => {
    if (!constant) return;
    const { absent, unread, statistics, elements, shape, bytes } = constant;
    const size = shape.reduce((a, b) => a * b, 1);
    fill(
      element,
      problems(absent ? [absent] : []),
      section("Elements", [
        statistics && histogram(statistics),
        (statistics || unread) &&
          facts([
            ["count", `${count(size)} · ${quantity(bytes, "B")}`],
            ...(statistics ? moments(statistics, size) : []),
          ]),
        unread &&
          h(
            "p.muted",
            {},
            "This page leaves out the statistics of its largest weights. The notebook shows them.",
          ),
        elements
          ? h("pre", {}, elements)
          : !absent && !unread && heatmap(app, "constant_slice", () => ({ graph, value })),
      ]),
      section("In Python", [
        app.live &&
          !absent &&
          graph === app.step.graph &&
          h("pre.snippet", {}, `session.graph.value(${JSON.stringify(name)}).constant`),
      ]),
    );
  });
  return element;
}

function moments({ mean, deviation, zeros, nans, infinities }: Statistics, size: number): [string, Child][] {
  return [
    ["mean", numberText(mean)],
    ["deviation", numberText(deviation)],
    ["zeros", `${Number(((100 * zeros) / size).toPrecision(3))}%`],
    ["NaN", nans > 0 && h("b.removed", {}, count(nans))],
    ["infinite", infinities > 0 && h("b.removed", {}, count(infinities))],
  ];
}

function histogram({ histogram: bins, minimum, maximum }: Statistics): HTMLElement {
  const [most, step] = [Math.max(...bins), (maximum - minimum) / bins.length];
  const bar = (number: number, at: number) =>
    h("i", {
      style: `height: ${number && 2 + (98 * number) / most}%`,
      title: `${count(number)} from ${numberText(minimum + at * step)}`,
    });
  return h(
    "div.histogram",
    {},
    h("div", { role: "img", "aria-label": "Histogram" }, bins.map(bar)),
    h("small", {}, h("span", {}, numberText(minimum)), h("span", {}, numberText(maximum))),
  );
}
