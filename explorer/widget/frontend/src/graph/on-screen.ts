/** What is on screen, for the legends, which speak of nothing else. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { useApp, useView } from "../hooks";
import type { Box } from "../messages";
import { overlaps } from "./geometry";
import { collect } from "./locate";
import { shownIn } from "./scene";
import type { GraphView } from "./view";

const SETTLE_MS = 150;

const boxesInView = ({ root, viewport: { area }, look: { mode } }: GraphView) =>
  root ? collect(root, (each) => overlaps(each, area) && shownIn(mode, each.box.sides)) : [];

export const closedInView = (view: GraphView): Box[] =>
  boxesInView(view).flatMap(({ box, inner }) => (inner ? [] : box));

/** The texts beside the wires. */
export function labelsInView(view: GraphView): Set<string> {
  const [{ area }, { mode }, texts] = [view.viewport, view.look, new Set<string>()];
  for (const { x, y, inner } of [{ x: 0, y: 0, inner: view.root }, ...boxesInView(view)]) {
    for (const label of inner?.labels ?? []) {
      if (!overlaps(label, { ...area, x: area.x - x, y: area.y - y })) continue;
      const { label: now, was = now } = label.net;
      if (mode !== "before") texts.add(now);
      if (mode !== "after") texts.add(was);
    }
  }
  return texts;
}

/** Calls back at once when there are other boxes or inputs, and when the camera has come to rest. */
export function useOnScreen(update: () => void, inputs: unknown[]): void {
  const [app, view, latest] = [useApp(), useView(), useRef(update)];
  latest.current = update;
  useLayoutEffect(update, inputs);
  useLayoutEffect(() => {
    let [subject, camera, due] = [[] as unknown[], "", 0];
    view.afterPaint.push(() => {
      const now = [view.root, app.mode];
      const isNew = now.some((part, at) => part !== subject[at]);
      const place = Object.values(view.viewport.area).join();
      if (!isNew && place === camera) return;
      [subject, camera] = [now, place];
      clearTimeout(due);
      if (isNew) latest.current();
      else due = setTimeout(() => latest.current(), SETTLE_MS);
    });
    return () => clearTimeout(due);
  }, []);
}
