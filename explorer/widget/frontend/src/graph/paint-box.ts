/** Drawing one box. */

import type { Mode } from "../app";
import type { Box, BoxRow } from "../messages";
import { categoryColour, HEAT, isSolid, mix, type Palette, SIZE } from "../theme";
import { count, quantity } from "../words";
import type { PlacedBox } from "./arrange";
import type { Rect } from "./geometry";
import type { Heat, Light } from "./marks";
import { AFTER, BEFORE, shownIn } from "./scene";
import { fitted, SMALL, STRONG, TITLE, widthOf } from "./text";

/** Everything but geometry that decides how the graph looks. */
export interface Look {
  colours: Palette;
  mode: Mode;
  sideways: boolean;
  dimShapes: boolean;
  light: Light | null;
  heat: Heat | null;
  /** What each variable holds, by id. */
  variables: Record<string, string>;
  selected: Box | null;
  hovered: Box | null;
  /** Values whose wires stand out. */
  hotValues: number[];
}

// Zooms below which details are left out.
export const TITLES_ZOOM = 0.3;
export const SMALL_TEXT_ZOOM = 0.45;
const OUTLINES_ZOOM = 0.16;

const SIGNS = { added: "+", removed: "−", changed: "~" };
const FADED = 0.28;

export const headerHeight = (box: Box): number =>
  box.kind === "group" ? SIZE.groupHeader : box.kind === "op" ? SIZE.header : SIZE.pill;

export const rowsShown = (box: Box, mode: Mode): BoxRow[] =>
  box.rows?.filter((row) => shownIn(mode, row.sides)) ?? [];

export class BoxPainter {
  private font = "";

  constructor(
    protected readonly ctx: CanvasRenderingContext2D,
    protected readonly look: Look,
    protected readonly zoom: number,
  ) {
    ctx.textBaseline = "middle";
  }

  protected text(text: string, x: number, y: number, font: string, colour: string, struck = false): number {
    const { ctx } = this;
    if (font !== this.font) ctx.font = this.font = font;
    ctx.fillStyle = colour;
    ctx.fillText(text, x, y);
    const width = widthOf(text, font);
    if (struck) ctx.fillRect(x, y - 0.5, width, 1);
    return width;
  }

  protected shape(
    { x, y, w, h }: Rect,
    radius: number | number[],
    fill?: string,
    stroke?: string,
    width = 1,
  ) {
    const { ctx } = this;
    ctx.beginPath();
    ctx.roundRect(x, y, w, h, radius);
    if (fill) {
      ctx.fillStyle = fill;
      ctx.fill();
    }
    if (stroke) {
      ctx.strokeStyle = stroke;
      ctx.lineWidth = width;
      ctx.stroke();
    }
  }

  protected isFaded(box: Box): boolean {
    const { light, dimShapes } = this.look;
    return light?.lit.dim ? !box.values && !light.of(box) : dimShapes && box.category === "shape";
  }

  /** The header's fill, and the colour of text on it. */
  private header(box: Box): [string, string] {
    const { colours, heat } = this.look;
    if (box.kind === "terminal") return [colours.ink, colours.paper];
    if (heat) {
      const amount = heat.of(box);
      if (amount === null) return [colours.card, colours.muted];
      if (heat.isOffScale(amount)) return [colours.group, colours.ink];
      const level = heat.level(amount);
      return [HEAT[level], level > 3 ? "#ffffff" : "#1c2430"];
    }
    if (!box.category) return [colours.group, colours.ink];
    const colour = categoryColour(box.category);
    return isSolid(box.category) ? [colour, "#ffffff"] : [mix(colour, colours.card, 0.22), colours.ink];
  }

  /** The colour that a box has when it is too small for more. */
  protected flat(box: Box): string {
    const { colours, mode, light, heat } = this.look;
    if (light?.of(box)) return colours.lit;
    if (box.problems) return colours.problem;
    if (mode === "diff" && box.mark) return colours[box.mark];
    if (heat?.of(box) != null) return this.header(box)[0];
    return box.category && !heat ? categoryColour(box.category) : colours.border;
  }

  protected closed(placed: PlacedBox): void {
    const { ctx, look, zoom } = this;
    const { box, x, y, w, h } = placed;
    const { colours } = look;
    const gone = look.mode === "diff" && (box.mark === "removed" || box.sides === BEFORE);
    ctx.globalAlpha = this.isFaded(box) ? FADED : gone ? 0.55 : 1;
    if (zoom < TITLES_ZOOM) {
      ctx.fillStyle = box.values ? colours.border : this.flat(box);
      ctx.fillRect(x, y, w, h);
    } else if (box.values) {
      this.shape(placed, h / 2, colours.paper, colours.border);
      const title = fitted(box.title, SMALL, w - 8);
      if (zoom >= SMALL_TEXT_ZOOM)
        this.text(title, x + (w - widthOf(title, SMALL)) / 2, y + h / 2 + 0.5, SMALL, colours.muted);
    } else this.card(placed, gone);
    ctx.globalAlpha = 1;
    if (zoom >= OUTLINES_ZOOM || box === look.selected) this.decorate(placed);
  }

  private card(placed: PlacedBox, gone: boolean): void {
    const { look } = this;
    const { box, x, y, w } = placed;
    const { colours } = look;
    const [fill, ink] = this.header(box);
    const head = headerHeight(box);
    const radius = box.kind === "terminal" ? head / 2 : box.kind === "group" ? 8 : 5;
    const solid = box.kind === "terminal" || isSolid(box.category);
    const tinted = box.category ? mix(categoryColour(box.category), colours.card, 0.7) : colours.border;
    const border = look.heat ? colours.border : solid ? fill : tinted;
    for (const offset of box.stacked ? [6, 3] : [])
      this.shape({ ...placed, x: x + offset, y: y + offset }, radius, colours.group, border);
    if (box.rows) {
      this.shape(placed, radius, colours.card, border);
      this.shape(
        { x: x + 0.5, y: y + 0.5, w: w - 1, h: head - 0.5 },
        [radius - 0.5, radius - 0.5, 0, 0],
        fill,
      );
    } else this.shape(placed, radius, fill, border);

    const [left, room] = [x + SIZE.inset, w - 2 * SIZE.inset];
    const soft = mix(ink, fill, 0.7);
    const detailed = this.zoom >= SMALL_TEXT_ZOOM;
    const title = (look.mode === "before" && box.was) || box.title;
    if (box.kind === "group") {
      const number = count(box.count ?? 0);
      const numberWidth = widthOf(number, SMALL);
      this.chevron(left + 3, y + 13, false, soft);
      this.groupTitle(box, left + 12, y + 13.5, room - 14 - numberWidth, ink, soft, gone);
      if (detailed) {
        this.text(number, left + room - numberWidth, y + 13.5, SMALL, soft);
        this.text(fitted(box.sub ?? "", SMALL, room), left, y + 29, SMALL, soft);
      }
    } else {
      const shown = fitted(title, TITLE, room + 8);
      const spare = room - widthOf(shown, TITLE);
      const sub = fitted(box.sub ?? "", SMALL, spare - 4);
      this.text(shown, left + (sub || box.rows ? 0 : spare / 2), y + head / 2 + 0.5, TITLE, ink, gone);
      if (sub && detailed) this.text(sub, left + room - widthOf(sub, SMALL), y + head / 2 + 1, SMALL, soft);
    }
    if (detailed)
      for (const [at, row] of rowsShown(box, look.mode).entries())
        this.row(box, row, left, y + head + 2 + (at + 0.5) * SIZE.row, room);
  }

  /** The name, and after it the class of a module. */
  protected groupTitle(
    box: Box,
    x: number,
    y: number,
    room: number,
    ink: string,
    soft: string,
    gone = false,
  ) {
    const used = this.text(fitted(box.title, TITLE, room), x, y, TITLE, ink, gone) + SIZE.roleGap;
    if (box.role && this.zoom >= SMALL_TEXT_ZOOM)
      this.text(fitted(box.role, SMALL, room - used), x + used, y + 0.5, SMALL, soft);
  }

  private row(box: Box, row: BoxRow, x: number, y: number, room: number): void {
    const { colours, mode, variables, hotValues, light } = this.look;
    const side = mode === "diff" ? row.sides : undefined;
    const changed = side === BEFORE ? colours.removed : side === AFTER ? colours.added : undefined;
    if (row.value !== undefined && (hotValues.includes(row.value) || light?.values.has(row.value))) {
      const colour = hotValues.includes(row.value) ? colours.accent : colours.lit;
      this.shape({ x: x - 5, y: y - 7, w: room + 10, h: 14 }, 3, mix(colour, colours.card, 0.22));
    }
    if (row.kind === "stub") {
      const text = fitted(`↳ ${row.text}`, SMALL, room + 4);
      this.text(text, x, y, SMALL, changed ?? colours.accent, side === BEFORE);
      return;
    }
    const name = (side === AFTER ? "+" : "") + row.name;
    const used = this.text(name, x, y, SMALL, changed ?? colours.muted, side === BEFORE);
    const live = row.kind === "variable";
    const font = live ? STRONG : SMALL;
    const text = fitted(live ? (variables[box.variable?.[0] ?? ""] ?? "") : row.text, font, room - used - 4);
    const colour = changed ?? (live ? mix(categoryColour("state"), colours.ink, 0.7) : colours.ink);
    this.text(text, x + room - widthOf(text, font), y, font, colour, side === BEFORE);
  }

  protected chevron(x: number, y: number, open: boolean, colour: string): void {
    const { ctx } = this;
    ctx.beginPath();
    if (open) ctx.moveTo(x - 3.5, y - 1.5);
    else ctx.moveTo(x - 2, y - 3.5);
    ctx.lineTo(open ? x : x + 1.5, open ? y + 2 : y);
    ctx.lineTo(open ? x + 3.5 : x - 2, open ? y - 1.5 : y + 3.5);
    ctx.strokeStyle = colour;
    ctx.lineWidth = 1.5;
    ctx.stroke();
  }

  /** Rings and tags: what changed, what is wrong, what is lit and what is selected. */
  protected decorate(placed: PlacedBox): void {
    const { ctx, look, zoom } = this;
    const { box, x, y, w, h, inner } = placed;
    const { colours } = look;
    const ring = (gap: number, colour: string, width: number) => {
      const radius = (box.kind === "terminal" || box.values ? 12 : box.kind === "group" ? 8 : 5) + gap;
      this.shape(
        { x: x - gap, y: y - gap, w: w + 2 * gap, h: h + 2 * gap },
        radius,
        undefined,
        colour,
        width,
      );
    };
    const tags: [text: string, fill: string, ink?: string][] = [];
    if (look.mode === "diff" && box.mark) {
      ctx.setLineDash(box.mark === "removed" && !inner ? [4, 3] : []);
      ring(1.5, colours[box.mark], 1.6);
      ctx.setLineDash([]);
      tags.push([SIGNS[box.mark], colours[box.mark]]);
    }
    if (look.mode === "diff" && box.changes && !inner) {
      const kinds = ["added", "removed", "changed", "refined"] as const;
      for (const [at, number] of box.changes.entries())
        if (number) tags.push([`${"+−~◆"[at]}${count(number)}`, colours[kinds[at]]]);
    }
    if (box.problems && look.mode !== "before" && (!inner || box.item !== undefined)) {
      if (!inner) ring(1.5, colours.problem, 1.6);
      tags.push([box.kind === "group" ? `! ${count(box.problems)}` : "!", colours.problem]);
    }
    const lit = inner ? null : look.light?.of(box);
    if (lit) {
      if (box !== look.selected) ring(3, colours.lit, 3);
      if (box.kind === "group") tags.push([count(lit), colours.lit, "#1c2430"]);
    }
    const amount = inner ? null : look.heat?.of(box);
    if (amount != null && !look.heat?.isOffScale(amount))
      tags.push([quantity(amount, look.heat?.overlay.unit), colours.ink]);
    if (box === look.selected) ring(3, colours.accent, Math.max(2, 1.5 / zoom));
    else if (box === look.hovered) ring(inner ? 0 : 1, colours.accent, 1.2);

    let right = x + w + 5;
    for (const [text, fill, ink] of zoom >= TITLES_ZOOM ? tags.reverse() : []) {
      const width = Math.max(14, widthOf(text, STRONG) + 8);
      right -= width;
      this.shape({ x: right, y: y - 9, w: width, h: 14 }, 7, fill, colours.paper);
      this.text(text, right + (width - widthOf(text, STRONG)) / 2, y - 1.5, STRONG, ink ?? colours.paper);
      right -= 2;
    }
  }
}
