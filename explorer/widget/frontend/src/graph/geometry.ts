/** Rectangles, and the camera that looks at them. */

export interface Rect {
  x: number;
  y: number;
  w: number;
  h: number;
}

/** A point of the graph appears at `point * zoom + (x, y)`. */
export interface Camera {
  x: number;
  y: number;
  zoom: number;
}

export const overlaps = (a: Rect, b: Rect): boolean =>
  a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;

export const centre = ({ x, y, w, h }: Rect): [number, number] => [x + w / 2, y + h / 2];

export function bounds(rects: Rect[]): Rect {
  const [x, y] = [Math.min(...rects.map(({ x }) => x)), Math.min(...rects.map(({ y }) => y))];
  const w = Math.max(...rects.map((rect) => rect.x + rect.w)) - x;
  const h = Math.max(...rects.map((rect) => rect.y + rect.h)) - y;
  return { x, y, w, h };
}
