/** What the short names in shapes stand for. */

import type { GraphView } from "./view";

const NAME = /[\p{L}_][\p{L}\p{N}_]*/gu;

/** Of the graphs on screen, in the order of the legend. */
export const meanings = new WeakMap<GraphView, Map<string, string>>();

/** The names in these labels, and those in the expressions that they stand for. */
export function namesIn(view: GraphView, labels: Iterable<string>): [name: string, meaning: string][] {
  const known = meanings.get(view);
  if (!known?.size) return [];
  const names = new Set([...labels].flatMap((label) => label.split("[").at(-1)?.match(NAME) ?? []));
  for (const name of names) for (const part of known.get(name)?.match(NAME) ?? []) names.add(part);
  return [...known].filter(([name, meaning]) => names.has(name) && name !== meaning);
}
