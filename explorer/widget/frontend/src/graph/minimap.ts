/** The whole graph in small, with the part in view marked. It shows only when the graph does not fit. */

import type { Placed } from "./arrange";
import { Painter } from "./paint";
import type { GraphView } from "./view";

const LONG_SIDE = 130;
const SHORT_SIDE = 64;
const THINNEST = 36;

export function minimap(view: GraphView): HTMLElement {
  const { viewport } = view;
  const element = document.createElement("div");
  Object.assign(element, { className: "minimap", hidden: true, ariaHidden: "true" });
  const canvas = element.appendChild(document.createElement("canvas"));
  const marker = element.appendChild(document.createElement("div"));
  let drawn: unknown[] = [];
  let scale = [1, 1];

  /** A long, thin graph is stretched across, or it would be a line. */
  function draw(root: Placed): void {
    const [roomX, roomY] = viewport.sideways ? [LONG_SIDE * 1.4, SHORT_SIDE] : [SHORT_SIDE * 1.4, LONG_SIDE];
    const zoom = Math.min(roomX / root.w, roomY / root.h);
    const [w, h] = [root.w, root.h].map((size) => Math.max(THINNEST, Math.round(size * zoom)));
    scale = [w / root.w, h / root.h];
    Object.assign(canvas, { width: w * devicePixelRatio, height: h * devicePixelRatio });
    Object.assign(canvas.style, { width: `${w}px`, height: `${h}px` });
    const ctx = canvas.getContext("2d") as CanvasRenderingContext2D;
    new Painter(ctx, view.look, viewport, 1).thumbnail(
      root,
      scale[0] * devicePixelRatio,
      scale[1] * devicePixelRatio,
    );
  }

  view.afterPaint.push(() => {
    const { root, look } = view;
    const { area } = viewport;
    const slack = 24 / viewport.zoom;
    const hidden =
      !root ||
      (area.x < slack &&
        area.y < slack &&
        area.x + area.w > root.w - slack &&
        area.y + area.h > root.h - slack);
    if (element.hidden !== hidden) element.hidden = hidden;
    if (hidden) return;
    const subject = [root, look.colours, look.mode, look.light, look.heat];
    if (subject.some((part, at) => part !== drawn[at])) draw(root);
    drawn = subject;
    const clamp = (value: number, size: number) => Math.max(0, Math.min(size, value));
    const [left, top] = [clamp(area.x, root.w), clamp(area.y, root.h)];
    const [w, h] = [clamp(area.x + area.w, root.w) - left, clamp(area.y + area.h, root.h) - top];
    marker.style.cssText = `translate:${left * scale[0]}px ${top * scale[1]}px;width:${w * scale[0]}px;height:${h * scale[1]}px`;
  });

  element.onpointerdown = element.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    element.setPointerCapture(event.pointerId);
    const { left, top } = canvas.getBoundingClientRect();
    const { zoom, width, height } = viewport;
    const [x, y] = [(event.clientX - left) / scale[0], (event.clientY - top) / scale[1]];
    viewport.set({ x: width / 2 - x * zoom, y: height / 2 - y * zoom, zoom });
  };
  return element;
}
