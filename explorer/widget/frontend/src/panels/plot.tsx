/** A small chart of one quantity over inferences. */

import type { Point } from "../messages";

interface PlotProps {
  title: string;
  points: Point[];
  /** Each point has its least and its most, in the run of inferences that starts there. */
  of: "bytes" | "norm";
  count: number;
  current: number;
  format(value: number): string;
  pick(inference: number): void;
}

export function Plot({ title, points, of, count, current, format, pick }: PlotProps) {
  const all = points.flatMap((point) => point[of] ?? []);
  const [low, top] = [Math.min(...all), Math.max(...all)];
  const span = top > low ? `${format(low)} – ${format(top)}` : all.length ? format(top) : "none";
  const x = (inference: number) => (16 * inference) / Math.max(count - 1, 1);
  const y = (value: number) => (top > low ? 15 - (14 * (value - low)) / (top - low) : 8);
  const line = points.map(({ inference, [of]: range }, at) =>
    range ? `${points[at - 1]?.[of] ? "L" : "M"}${x(inference)} ${y(range[0])}V${y(range[1])}` : "",
  );
  const flags = points.map(({ inference, nonfinite }) => (nonfinite ? `M${x(inference)} 14V16` : ""));
  const onClick = ({ clientX, currentTarget }: MouseEvent) => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    pick(Math.round(((clientX - left) / width) * (count - 1)));
  };
  return (
    <figure class="plot">
      <div role="img" aria-label={`${title} over ${count} inferences: ${span}`} onClick={onClick}>
        <small>{title}</small>
        <svg viewBox="0 0 16 16" preserveAspectRatio="none" aria-hidden="true">
          <path d={line.join("")} />
          <path d={flags.join("")} class="nonfinite" />
          <path d={`M${x(current)} 0V16`} class="current" />
        </svg>
      </div>
      <small>{span}</small>
    </figure>
  );
}
