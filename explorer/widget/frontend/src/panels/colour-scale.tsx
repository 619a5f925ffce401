/** A heatmap's colours, and the legend that explains them. */

import { numberText } from "../words";

// These read on a light ground and on a dark one, and zero lets the ground through.
const NEGATIVE = [43, 123, 228];
const POSITIVE = [234, 88, 12];
const NAN = [217, 38, 217, 255];
const INFINITE = [22, 163, 74, 255];

const rgba = ([red, green, blue, alpha]: number[]) => `rgba(${red},${green},${blue},${alpha / 255})`;

type Range = [low: number, high: number];

export function finiteRange(values: (number | string)[]): Range {
  const finite = values.filter(Number.isFinite) as number[];
  const low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  return [low, finite.reduce((a, b) => Math.max(a, b), low)];
}

/** Around zero the scale is steeper, so that a few large values do not wash out the rest. */
export function colourScale([low, high]: Range): (value: number) => number[] {
  const [near, far] = [low * high > 0 ? Math.min(Math.abs(low), Math.abs(high)) : 0, Math.max(-low, high)];
  return (value) => {
    if (!Number.isFinite(value)) return Number.isNaN(value) ? NAN : INFINITE;
    const share = far > near ? (Math.abs(value) - near) / (far - near) : value && 0.3;
    return [...(value < 0 ? NEGATIVE : POSITIVE), 255 * (near ? 0.12 + 0.88 * share : share ** 0.6)];
  };
}

export function ScaleLegend({ values, range: [low, high] }: { values: (number | string)[]; range: Range }) {
  const colour = colourScale([low, high]);
  const stops = Array.from({ length: 33 }, (_, at) => rgba(colour(low + ((high - low) * at) / 32)));
  const ramp = <i style={{ background: `linear-gradient(90deg, ${stops.join()})` }} />;
  const swatch = (paint: number[]) => <b style={{ background: rgba(paint) }} />;
  return (
    <small class="scale">
      {values.some(Number.isFinite) && [numberText(low, 3), ramp, numberText(high, 3)]}
      {values.some(Number.isNaN) && [swatch(NAN), "NaN"]}
      {values.some((value) => value === Infinity || value === -Infinity) && [swatch(INFINITE), "∞"]}
    </small>
  );
}
