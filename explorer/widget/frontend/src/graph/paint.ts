/** Drawing the arranged graph: only what is in view, and only as finely as it can be seen. */

import { categoryColour, SIZE } from "../theme";
import { count } from "../words";
import type { Placed, PlacedBox, Wire } from "./arrange";
import { bounds, type Camera, overlaps, type Rect } from "./geometry";
import type { Label } from "./labels";
import { linkRoute } from "./links";
import { BoxPainter, type Look, SMALL_TEXT_ZOOM, TITLES_ZOOM } from "./paint-box";
import { AFTER, BEFORE, CONTROL, shownIn } from "./scene";
import { fitted, SMALL, TITLE, widthOf } from "./text";

const SMALLEST_OPEN = 14; // In pixels: a group smaller than this is one rectangle.
const WIRES_ZOOM = 0.07;

export class Painter extends BoxPainter {
  private readonly farTitles: Rect[] = [];

  constructor(
    ctx: CanvasRenderingContext2D,
    look: Look,
    private readonly camera: Camera,
    private readonly density: number,
  ) {
    super(ctx, look, camera.zoom);
  }

  paint(root: Placed, variableEnds: PlacedBox[]): void {
    const { ctx } = this;
    ctx.resetTransform();
    ctx.fillStyle = this.look.colours.paper;
    ctx.fillRect(0, 0, ctx.canvas.width, ctx.canvas.height);
    this.scene(root, 0, 0, 0);
    if (this.zoom >= WIRES_ZOOM) this.variableLinks(root, variableEnds);
  }

  /** Boxes alone, as flat rectangles, at any scale on each axis. */
  thumbnail(placed: Placed, scaleX: number, scaleY: number, left = 0, top = 0): void {
    const { ctx, look } = this;
    for (const { box, inner, ...rect } of placed.boxes) {
      if (box.values || !shownIn(look.mode, box.sides)) continue;
      const [x, y, w, h] = [left + rect.x * scaleX, top + rect.y * scaleY, rect.w * scaleX, rect.h * scaleY];
      const open = inner && Math.min(w, h) > 6;
      ctx.fillStyle = open ? `${look.colours.border}30` : this.flat(box);
      ctx.fillRect(x, y, Math.max(w, 1), Math.max(h * (inner && !open ? 0.8 : 1), 0.7));
      if (open) this.thumbnail(inner, scaleX, scaleY, x, y);
    }
  }

  /** Make (x, y) the origin, since canvas coordinates lose precision far from it. Returns what is in view. */
  private moveTo(x: number, y: number): Rect {
    const { ctx, camera, density, zoom } = this;
    const [left, top, scale] = [camera.x + x * zoom, camera.y + y * zoom, zoom * density];
    ctx.setTransform(scale, 0, 0, scale, left * density, top * density);
    const margin = 16 + 4 / zoom;
    const [w, h] = [ctx.canvas.width / scale + 2 * margin, ctx.canvas.height / scale + 2 * margin];
    return { x: -left / zoom - margin, y: -top / zoom - margin, w, h };
  }

  private scene(placed: Placed, x: number, y: number, depth: number): void {
    const { ctx, look, zoom } = this;
    const view = this.moveTo(x, y);
    const seen = placed.boxes.filter((each) => overlaps(each, view) && shownIn(look.mode, each.box.sides));
    const isOpen = (each: PlacedBox) => each.inner && Math.min(each.w, each.h) * zoom >= SMALLEST_OPEN;
    const open = seen.filter(isOpen);
    for (const each of open) this.frame(each, view, this.ground(depth + 1));
    if (zoom >= WIRES_ZOOM) this.wires(placed, view);
    if (zoom >= SMALL_TEXT_ZOOM) for (const label of placed.labels) this.label(label, placed, view);
    for (const each of seen) {
      if (each.box.passing) continue;
      if (!each.inner) this.closed(each);
      else if (!isOpen(each)) {
        ctx.fillStyle = this.flat(each.box);
        ctx.fillRect(each.x, each.y, Math.max(each.w, 2 / zoom), Math.max(each.h, 1 / zoom));
      }
    }
    for (const each of open) this.scene(each.inner as Placed, x + each.x, y + each.y, depth + 1);
    if (open.length) this.moveTo(x, y);
    for (const each of open) this.frameTitle(each, view);
  }

  /** Nested frames alternate between two opaque tones: blending is what costs without a GPU. */
  private ground(depth: number): string {
    return depth % 2 ? this.look.colours.frame : this.look.colours.paper;
  }

  private frame(placed: PlacedBox, view: Rect, ground: string): void {
    const { zoom } = this;
    const { colours } = this.look;
    const [x, y] = [Math.max(placed.x, view.x), Math.max(placed.y, view.y)];
    const w = Math.min(placed.x + placed.w, view.x + view.w) - x;
    const h = Math.min(placed.y + placed.h, view.y + view.h) - y;
    const border = placed.box.category ? categoryColour(placed.box.category) : colours.border;
    this.shape({ x, y, w, h }, 8, ground, border, Math.max(1, 0.6 / zoom));
  }

  /** From afar, titles keep their size on screen and name the regions of the map. */
  private frameTitle(placed: PlacedBox, view: Rect): void {
    const { ctx, zoom } = this;
    const { box, x, y, w, h } = placed;
    const { colours } = this.look;
    if (zoom >= SMALL_TEXT_ZOOM) {
      this.chevron(x + 14, y + SIZE.frameHeader / 2, true, colours.muted);
      this.groupTitle(box, x + 24, y + SIZE.frameHeader / 2 + 0.5, w - 30, colours.ink, colours.muted);
    } else if (h * zoom > 90 && w * zoom > 44 && y > view.y) {
      const scale = 0.85 / zoom;
      const title = fitted(box.title, TITLE, w / scale - 8);
      const matrix = ctx.getTransform();
      const corner = matrix.transformPoint({ x, y });
      const area = {
        x: corner.x,
        y: corner.y,
        w: widthOf(title, TITLE) * this.density,
        h: 14 * this.density,
      };
      if (this.farTitles.some((other) => overlaps(other, area))) return;
      this.farTitles.push(area);
      ctx.translate(x, y);
      ctx.scale(scale, scale);
      this.shape({ x: 0, y: -7, w: widthOf(title, TITLE) + 8, h: 15 }, 3, colours.group);
      this.text(title, 4, 1, TITLE, colours.ink);
      ctx.setTransform(matrix);
    }
    if (h * zoom < 20000) this.decorate(placed);
  }

  private wires(placed: Placed, view: Rect): void {
    const { ctx, look, zoom } = this;
    const styles = new Map<string, Wire[]>();
    for (const wire of placed.wires) {
      if (!shownIn(look.mode, wire.sides)) continue;
      const style = this.wireStyle(wire, placed);
      const alike = styles.get(style);
      if (alike) alike.push(wire);
      else styles.set(style, [wire]);
    }
    // Sorted so that those that stand out are drawn last.
    for (const [style, wires] of [...styles].sort()) {
      const [rank, colour, dash] = style.split(" ");
      ctx.strokeStyle = ctx.fillStyle = colour;
      ctx.globalAlpha = rank === "0" ? 0.25 : 1;
      // A line of one pixel or less takes the rasteriser's fast path.
      ctx.lineWidth = rank === "3" ? Math.max(2.2, 1.5 / zoom) : Math.max(1, 0.5 / zoom);
      ctx.setLineDash(dash && zoom >= TITLES_ZOOM ? [Number(dash), 3] : []);
      ctx.beginPath();
      let trunk: Wire | undefined;
      for (const wire of wires) {
        // A net's wires share their start, which would darken if it were drawn again.
        const shared = trunk?.net === wire.net ? trunk.points : [];
        const fork = wire.points.findIndex((place, at) => place !== shared[at]);
        this.trace(wire.points, Math.max(2, fork - (fork % 2)), view);
        if (wire.points.length >= shared.length) trunk = wire;
      }
      ctx.stroke();
      if (zoom < TITLES_ZOOM) continue;
      for (const { points, reader } of wires) {
        const [x, y] = points.slice(-2);
        const { inner, box } = placed.boxes[reader];
        if (!inner && !box.passing && overlaps({ x, y, w: 1, h: 1 }, view)) this.arrow(x, y, look.sideways);
      }
    }
    ctx.globalAlpha = 1;
    ctx.setLineDash([]);
  }

  /** "rank colour dash" */
  private wireStyle({ net, reader, sides }: Wire, placed: Placed): string {
    const { colours, mode, selected, hotValues, light } = this.look;
    const [from, to] = [placed.boxes[net.source].box, placed.boxes[reader].box];
    const side = mode === "diff" ? sides : 0;
    const dash = side === BEFORE ? "4" : net.values[0] === CONTROL ? "1.5" : "";
    const touched = selected && !selected.group && (from === selected || to === selected);
    if (touched || hotValues.some((value) => net.values.includes(value)))
      return `3 ${colours.accent} ${dash}`;
    if (light?.values.size && net.values.some((value) => light.values.has(value)))
      return `3 ${colours.lit} ${dash}`;
    if (this.isFaded(from) || this.isFaded(to)) return `0 ${colours.edge} ${dash}`;
    if (side === BEFORE || side === AFTER)
      return `2 ${side === AFTER ? colours.added : colours.removed} ${dash}`;
    return mode === "diff" && net.was !== undefined ? `2 ${colours.refined} ` : `1 ${colours.edge} ${dash}`;
  }

  private trace(points: number[], from: number, view: Rect): void {
    const { ctx } = this;
    const [right, bottom] = [view.x + view.w, view.y + view.h];
    for (let at = from; at < points.length; at += 2) {
      const [x0, y0, x1, y1] = [points[at - 2], points[at - 1], points[at], points[at + 1]];
      if (Math.max(x0, x1) < view.x || Math.min(x0, x1) > right) continue;
      if (Math.max(y0, y1) < view.y || Math.min(y0, y1) > bottom || (x0 === x1 && y0 === y1)) continue;
      if (x0 === x1 || y0 === y1) {
        ctx.moveTo(Math.min(Math.max(x0, view.x), right), Math.min(Math.max(y0, view.y), bottom));
        ctx.lineTo(Math.min(Math.max(x1, view.x), right), Math.min(Math.max(y1, view.y), bottom));
        continue;
      }
      ctx.moveTo(x0, y0);
      // It straightens before the end, under the arrowhead.
      if (this.look.sideways)
        ctx.bezierCurveTo(x1 - (x1 - x0) * 0.3, y0, x0 + (x1 - x0) * 0.3, y1, x1 - 5, y1);
      else ctx.bezierCurveTo(x0, y1 - (y1 - y0) * 0.3, x1, y0 + (y1 - y0) * 0.2, x1, y1 - 5);
      ctx.lineTo(x1, y1);
    }
  }

  private arrow(x: number, y: number, sideways: boolean, way = 1): void {
    const { ctx } = this;
    const back = 5.5 * way;
    ctx.beginPath();
    ctx.moveTo(x, y);
    ctx.lineTo(x - (sideways ? back : 3), y - (sideways ? 3 : back));
    ctx.lineTo(x - (sideways ? back : -3), y - (sideways ? -3 : back));
    ctx.fill();
  }

  private label(label: Label, placed: Placed, view: Rect): void {
    const { net, left } = label;
    const [x, y] = label.start;
    const { ctx, look } = this;
    const { colours, mode, sideways } = look;
    const source = placed.boxes[net.source].box;
    const shown = net.stubs ? shownIn(mode, source.sides) : net.sides.some((sides) => shownIn(mode, sides));
    if (!shown || !overlaps(label, view)) return;
    ctx.globalAlpha = this.isFaded(source) ? 0.3 : 1;
    if (net.stubs && !net.readers.length) {
      ctx.fillStyle = colours.accent;
      ctx.fillRect(x - (sideways ? 0 : 0.5), y - (sideways ? 0.5 : 0), sideways ? 12 : 1, sideways ? 1 : 12);
      this.arrow(x + (sideways ? 16 : 0), y + (sideways ? 0 : 16), sideways);
    }
    const lines: [text: string, colour: string, struck?: boolean][] = [];
    if (mode === "diff" && net.was !== undefined) {
      if (net.was) lines.push([net.was, colours.muted, true]);
      lines.push([`◆ ${net.label || "?"}`, colours.refined]);
    } else lines.push([mode === "before" ? (net.was ?? net.label) : net.label, colours.muted]);
    if (net.stubs && lines.length === 1) lines.push([`↳ ${count(net.stubs)}`, colours.accent]);
    if (net.note && lines.length === 1) lines.push([net.note, colours.muted]);
    const written = lines.filter(([text]) => text && label.w);
    // Above a wire that runs sideways, the last line is the one next to it.
    const spare = label.y < y ? label.h - written.length * SIZE.labelLine : source.stacked ? 2 : 0;
    for (const [at, [text, colour, struck]] of written.entries()) {
      const start = label.x + (left ? label.w - widthOf(text, SMALL) : 0);
      this.text(text, start, label.y + spare + (at + 0.5) * SIZE.labelLine, SMALL, colour, struck);
    }
    ctx.globalAlpha = 1;
  }

  /** A dashed link from each Assign round to its ReadValue. `ends` are in the graph's coordinates. */
  private variableLinks(root: Placed, ends: PlacedBox[]): void {
    const { ctx, look } = this;
    const readers = new Map(
      ends.flatMap((end) => (end.box.variable?.[1] ? [] : [[end.box.variable?.[0], end]])),
    );
    for (const writer of ends) {
      const reader = writer.box.variable?.[1] && readers.get(writer.box.variable[0]);
      if (!reader || !shownIn(look.mode, writer.box.sides)) continue;
      const view = this.moveTo(reader.x, reader.y);
      const { x, y, w, h } = bounds([writer, reader]);
      // Across the flow it may go any way round.
      const span = look.sideways ? { ...view, x: x - reader.x, w } : { ...view, y: y - reader.y, h };
      if (!overlaps(span, view)) continue;
      const points = linkRoute(root, writer, reader, look.sideways).map(([x, y]) => [
        x - reader.x,
        y - reader.y,
      ]);
      if (!points.length) continue;
      ctx.strokeStyle = ctx.fillStyle = categoryColour("state");
      ctx.lineWidth = Math.max(1.3, 0.6 / this.zoom);
      ctx.setLineDash([5, 4]);
      ctx.beginPath();
      ctx.moveTo(points[0][0], points[0][1]);
      for (const [x, y] of points.slice(1)) ctx.lineTo(x, y);
      const [[x0, y0], [x1, y1]] = points.slice(-2);
      ctx.stroke();
      ctx.setLineDash([]);
      this.arrow(x1, y1, y0 === y1, Math.sign(x1 - x0 + y1 - y0));
    }
  }
}
