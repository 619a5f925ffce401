/** The charts of the Numbers panel. Both are stretched to their box, so their text lies outside the SVG. */

import type { DepthLevel, Spread } from "../messages";
import { numberText } from "../words";

type Figure = number | string;

const DECADES = 4;

/** Text stands for what is not finite. */
export const size = (figure: Figure): number => (typeof figure === "number" ? figure : Infinity);

const Key = ({ tone, children }: { tone: string; children: string }) => (
  <span class={`key ${tone}`}>{children}</span>
);

interface DepthProps {
  levels: DepthLevel[];
  /** The values of the layers that stand out, and that of the chosen one. */
  flagged: Set<number>;
  chosen?: number;
  pick(value: number): void;
}

export function DepthChart({ levels, flagged, chosen, pick }: DepthProps) {
  const finite = levels.flatMap(({ local, total }) => [size(local), size(total)]).filter(Number.isFinite);
  const [least, most] = finite.reduce(
    ([least, most], each) => [each ? Math.min(least, each) : least, Math.max(most, each)],
    [Infinity, 0],
  );
  const top = most ? Math.ceil(Math.log10(most)) : 0;
  const decades = most ? Math.min(DECADES, Math.max(1, top - Math.floor(Math.log10(least)))) : 1;
  const y = (figure: Figure) => Math.min(1, Math.max(0, (top - Math.log10(size(figure))) / decades));
  const bars = (wanted: (level: DepthLevel) => boolean) =>
    levels.map((each, at) => (wanted(each) ? `M${at + 0.15} 1V${y(each.local)}h0.7V1z` : "")).join("");
  const at = levels.findIndex(({ value }) => value === chosen);
  const onClick = ({ clientX, currentTarget }: MouseEvent) => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    // Where levels are narrower than the pointer, the worst near it is meant.
    const place = (by: number) => Math.max(0, Math.floor(((clientX + by - left) / width) * levels.length));
    const near = width / levels.length < 5 ? levels.slice(place(-2), place(2) + 1) : [levels[place(0)]];
    const [worst] = near.filter(Boolean).sort((a, b) => size(b.local) - size(a.local) || 0);
    if (worst) pick(worst.value);
  };
  const grid = Array.from({ length: decades }, (_, line) => `M0 ${line / decades}H${levels.length}`);
  return (
    <figure class="chart depth">
      <div role="img" aria-label={`Error along ${levels.length} levels of depth`} onClick={onClick}>
        <svg viewBox={`0 0 ${levels.length} 1`} preserveAspectRatio="none" aria-hidden="true">
          <path class="grid" d={grid.join("")} />
          {at >= 0 && <path class="chosen" d={`M${at + 0.5} 0V1`} />}
          <path class="own" d={bars(({ value }) => !flagged.has(value))} />
          <path class="flagged" d={bars(({ value }) => flagged.has(value))} />
          <path class="total" d={`M${levels.map(({ total }, at) => `${at} ${y(total)}h1`).join("L")}`} />
        </svg>
        {grid.map((_, line) => (
          <small style={{ top: `${(100 * line) / decades}%` }}>{numberText(10 ** (top - line), 1)}</small>
        ))}
      </div>
      <figcaption>
        <span>input</span>
        <span>
          <Key tone="own">own</Key>
          <Key tone="total">total</Key>
        </span>
        <span>output</span>
      </figcaption>
    </figure>
  );
}

/** Counts are drawn by their logarithm, since the few that are clipped matter most. */
export function Histograms({ span: [low, high], reference, result, range }: Spread) {
  const bins = reference.length;
  const most = Math.log1p(Math.max(1, ...reference, ...result));
  const steps = (counts: number[]) => counts.map((each) => `V${1 - (0.94 * Math.log1p(each)) / most}h1`);
  const x = (number: number) => Math.min(bins, Math.max(0, (bins * (number - low)) / (high - low)));
  const limits = range?.map((each) => numberText(Number(each.toPrecision(3)), 3)).join(" to ");
  const label = `Histograms of the reference and this step${limits ? `; it is quantised from ${limits}` : ""}`;
  return (
    <figure class="chart spread">
      <div role="img" aria-label={label} title="Counts are on a logarithmic scale">
        <svg viewBox={`0 0 ${bins} 1`} preserveAspectRatio="none" aria-hidden="true">
          {range && <path class="range" d={`M${x(range[0])} 0V1H${x(range[1])}V0z`} />}
          <path class="reference" d={`M0 1${steps(reference).join("")}V1z`} />
          <path class="total" d={`M0 1${steps(result).join("")}V1`} />
          {range?.map((each) => low <= each && each <= high && <path class="limit" d={`M${x(each)} 0V1`} />)}
        </svg>
      </div>
      <figcaption>
        <span>{numberText(Number(low.toPrecision(3)), 3)}</span>
        <span>
          <Key tone="reference">reference</Key>
          <Key tone="total">this step</Key>
        </span>
        <span>{numberText(Number(high.toPrecision(3)), 3)}</span>
      </figcaption>
      <figcaption class="centred">
        {limits ? <Key tone="range">{`quantised from ${limits}`}</Key> : "no fixed range"}
      </figcaption>
    </figure>
  );
}
