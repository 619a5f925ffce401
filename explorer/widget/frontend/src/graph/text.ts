/** Fitting text into the room that it has. */

import { FONT, SIZE } from "../theme";

export const TITLE = `600 ${SIZE.title}px ${FONT}`;
export const SMALL = `${SIZE.small}px ${FONT}`;
export const STRONG = `600 ${SIZE.small}px ${FONT}`;

const MOST_REMEMBERED = 20000;
const widths = new Map<string, Map<string, number>>();
let ruler: CanvasRenderingContext2D | null = null;

export function widthOf(text: string, font: string): number {
  const known = widths.get(font) ?? new Map<string, number>();
  let width = known.get(text);
  if (width === undefined) {
    ruler ??= document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
    if (known.size > MOST_REMEMBERED) known.clear();
    ruler.font = font;
    width = ruler.measureText(text).width;
    widths.set(font, known.set(text, width));
  }
  return width;
}

export function fitted(text: string, font: string, room: number): string {
  const width = widthOf(text, font);
  if (!text || width <= room) return text;
  const letters = Math.floor((text.length * room) / width) - 1;
  return letters < 4 ? "" : `${text.slice(0, letters)}…`;
}
