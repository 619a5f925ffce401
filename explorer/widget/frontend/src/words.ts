/** Numbers and text as people read them. */

/** Not `toLocaleString`, whose first call would hold up the first picture. */
export const count = (number: number): string =>
  String(number).replace(/(?<!\.\d*)\B(?=(\d{3})+(?!\d))/g, ",");

export const plural = (number: number, one: string, many = `${one}s`): string =>
  `${count(number)} ${number === 1 ? one : many}`;

/** 1234567 as "1.23 M", or as "1.23 MB" with the unit "B". Seconds also go down to "µs". */
export function quantity(number: number, unit = ""): string {
  const size = Number(Math.abs(number || 1).toPrecision(3)); // Rounded first, or 999,999 would be "1000 k".
  const power = Math.min(
    unit === "s" ? 0 : 5,
    Math.max(unit === "s" ? -2 : 0, Math.floor(Math.log10(size) / 3)),
  );
  const digits = numberText(Number((number / 1000 ** power).toPrecision(3)), 3);
  return `${digits} ${["µ", "m", "", "k", "M", "G", "T", "P"][power + 2]}${unit}`.trim();
}

export const percent = (share: number): string => `${(100 * share || 0).toFixed(share < 0.1 ? 1 : 0)}%`;

export function numberText(value: number | string, digits = 4): string {
  if (typeof value === "string" || (Number.isInteger(value) && Math.abs(value) < 1e9)) return String(value);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  const [rounded, size] = [Number(value.toPrecision(digits)), Math.abs(value)];
  return size < 1e-3 || size >= 1e6 ? rounded.toExponential() : String(rounded);
}

export function duration(seconds: number | null): string {
  if (!seconds) return "";
  if (seconds < 0.001) return "<1 ms";
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
}

/** A docstring, without the marks around its code. */
export const prose = (doc: string): string => doc.replaceAll("`", "");
