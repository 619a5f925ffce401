/** The canvas and the camera on it. */

import { bounds, type Camera, overlaps, type Rect } from "./geometry";

const MARGIN = 20;
const FLIGHT_MS = 130;
const PULSE_MS = 450;
const MOST_ZOOM = 4;
export const READABLE_ZOOM = 0.78;
const LEAST_REVEALING_ZOOM = 0.4;
const LEAST_JUMPING_ZOOM = 0.6;
const CLEARANCE = 32; // Of what floats over the top of the graph. More floats over its foot.
const THINNEST_FIT = 160; // In pixels.

const calm = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

export class Viewport implements Camera {
  readonly canvas = Object.assign(document.createElement("canvas"), { className: "graph", role: "img" });
  /** Over the graph, for what fades. */
  readonly halo = Object.assign(document.createElement("canvas"), { className: "halo", width: 0, height: 0 });
  x = 0;
  y = 0;
  zoom = 1;
  width = 0;
  height = 0;
  /** Whether anyone has moved the camera since it was last put at the start. */
  moved = false;
  /** The size of the whole graph. */
  extent = { w: 1, h: 1 };
  /** The flow runs from left to right. */
  sideways = false;
  private devicePixels: number[] = [];
  private flights = 0;
  private pulsing?: Animation;

  constructor(private readonly changed: () => void) {
    this.canvas.setAttribute("aria-label", "Graph");
  }

  /** Calls back with how much wider the canvas has become. Returns the function that ends this. */
  followSize(resized: (widened: number) => void): () => void {
    const observer = new ResizeObserver(([{ contentRect, devicePixelContentBoxSize }]) => {
      if (!contentRect.width || !contentRect.height) return;
      const snapped = devicePixelContentBoxSize?.[0];
      const widened = contentRect.width - this.width;
      this.devicePixels = snapped ? [snapped.inlineSize, snapped.blockSize] : [];
      [this.width, this.height] = [contentRect.width, contentRect.height];
      resized(widened);
    });
    observer.observe(this.canvas);
    return () => observer.disconnect();
  }

  /** To draw on, with a pixel for each of the screen's. */
  context(): CanvasRenderingContext2D {
    const { canvas } = this;
    const [width, height] = [this.width, this.height].map((size, axis) => {
      // At a fractional ratio the browser may round the other way, and one pixel off blurs every label.
      const [exact, snapped] = [size * devicePixelRatio, this.devicePixels[axis]];
      return Math.abs(snapped - exact) <= 1 ? snapped : Math.round(exact);
    });
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    return canvas.getContext("2d") as CanvasRenderingContext2D;
  }

  /** What is in view, in the graph's coordinates. */
  get area(): Rect {
    return this.areaOf(this);
  }

  areaOf({ x, y, zoom }: Camera): Rect {
    return { x: -x / zoom, y: -y / zoom, w: this.width / zoom, h: this.height / zoom };
  }

  toGraph(x: number, y: number): [number, number] {
    return [(x - this.x) / this.zoom, (y - this.y) / this.zoom];
  }

  /** The zoom at which something of this size just fits. */
  fitting({ w, h }: { w: number; h: number }): number {
    return Math.min((this.width - 2 * MARGIN) / w, (this.height - 2 * MARGIN) / h);
  }

  /** The camera that shows `rect`, or where that would be too small to read, its start. */
  framing(rect: Rect, least: number, most: number): Camera {
    const zoom = Math.max(least, Math.min(most, this.fitting(rect)));
    const place = (start: number, size: number, room: number, fromStart: boolean) =>
      (fromStart && size * zoom > room - 2 * MARGIN ? 1.5 * MARGIN : (room - size * zoom) / 2) - start * zoom;
    return {
      x: place(rect.x, rect.w, this.width, this.sideways),
      y: place(rect.y, rect.h, this.height, !this.sideways),
      zoom,
    };
  }

  set({ x, y, zoom }: Camera): void {
    this.flights++;
    this.pulsing?.finish();
    Object.assign(this, { x, y, zoom, moved: true });
    this.changed();
  }

  pan(dx: number, dy: number): void {
    this.set({ x: this.x + dx, y: this.y + dy, zoom: this.zoom });
  }

  zoomBy(factor: number, x = this.width / 2, y = this.height / 2): void {
    const least = Math.min(this.zoom, 0.2, this.fitting(this.extent) / 2);
    const zoom = Math.max(least, Math.min(MOST_ZOOM, this.zoom * factor));
    const [u, v] = this.toGraph(x, y);
    this.set({ x: x - u * zoom, y: y - v * zoom, zoom });
  }

  /** Move smoothly, unless something else moves the camera meanwhile. */
  async fly(to: Camera): Promise<void> {
    const [from, start] = [{ x: this.x, y: this.y, zoom: this.zoom }, performance.now()];
    for (let share = 0; share < 1; ) {
      share = calm() ? 1 : Math.min(1, (performance.now() - start + 16) / FLIGHT_MS);
      const between = (a: number, b: number) => b + (a - b) * (1 - share) ** 3;
      this.set({ x: between(from.x, to.x), y: between(from.y, to.y), zoom: between(from.zoom, to.zoom) });
      const flight = this.flights;
      await new Promise(requestAnimationFrame);
      if (flight !== this.flights) return;
    }
  }

  /** Show all of it, or a part of one so long that it would be a line. */
  fit(rect: Rect): Promise<void> {
    const least = Math.min(0.1, THINNEST_FIT / (this.sideways ? rect.h : rect.w));
    return this.fly(this.framing(rect, least, 1.2));
  }

  /** Move as little as shows the box, or the start of one too large to show. */
  async bringIntoView(rect: Rect): Promise<void> {
    const { area, zoom } = this;
    const margin = 36 / zoom;
    const shift = (start: number, size: number, from: number, room: number, flow: boolean) => {
      const [under, over] = [from + margin - start, from + room - margin - start - size];
      if (size > room - 2 * margin) return flow ? under : 0;
      return under > 0 ? under : Math.min(over, 0);
    };
    const dx = shift(rect.x, rect.w, area.x, area.w, this.sideways) * zoom;
    const dy = shift(rect.y, rect.h, area.y, area.h, !this.sideways) * zoom;
    if (dx || dy) await this.fly({ x: this.x + dx, y: this.y + dy, zoom });
  }

  /** Show these boxes readably, or the first if they lie too far apart. */
  reveal(boxes: Rect[]): Promise<void> {
    const all = bounds(boxes);
    const rect = this.fitting(all) > LEAST_REVEALING_ZOOM ? all : boxes[0];
    const zoom = this.zoom < READABLE_ZOOM ? 1 : this.zoom;
    const isNear = zoom === this.zoom && overlaps(rect, this.area) && this.fitting(rect) > zoom;
    return isNear ? this.bringIntoView(rect) : this.fly(this.framing(rect, LEAST_REVEALING_ZOOM, zoom));
  }

  /** As `reveal`, at once. The camera stays if they are readable and clear of the edges already. */
  jumpTo(boxes: Rect[]): void {
    const all = bounds(boxes);
    const rect = this.fitting(all) > LEAST_JUMPING_ZOOM ? all : boxes[0];
    const [{ x, y, w, h }, margin] = [this.area, CLEARANCE / this.zoom];
    const isClear =
      rect.x >= x &&
      rect.x + rect.w <= x + w &&
      rect.y >= y + margin &&
      rect.y + rect.h <= y + h - 2 * margin;
    if (isClear && this.zoom >= LEAST_JUMPING_ZOOM) return;
    this.set(this.framing(rect, LEAST_JUMPING_ZOOM, this.zoom < READABLE_ZOOM ? 1 : this.zoom));
  }

  /** Draw the eye to these boxes for a moment. The graph itself is complete in every frame. */
  pulse(boxes: Rect[], colour: string): void {
    const { halo, width, height, zoom } = this;
    if (calm() || !boxes.length) return;
    Object.assign(halo, { width, height });
    const ctx = halo.getContext("2d") as CanvasRenderingContext2D;
    // A wash over each box, since a ring around it would cover the shapes written beside its wires.
    for (const { x, y, w, h } of boxes)
      ctx.roundRect(this.x + x * zoom, this.y + y * zoom, w * zoom, h * zoom, 6 * zoom);
    ctx.fillStyle = colour;
    ctx.fill();
    this.pulsing = halo.animate({ opacity: [0.4, 0] }, { duration: PULSE_MS, easing: "ease-in" });
    this.pulsing.onfinish = () => {
      halo.width = 0;
    };
  }
}
