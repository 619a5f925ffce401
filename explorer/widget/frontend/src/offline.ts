/** Search and tracing in an exported page, over the index that panels/finding.py records. */

import type { Found, Hit } from "./search";
import type { Params } from "./source";

type Entry = [hit: Hit, line: string, sources: number[]];
export type Index = Map<number, Entry>;

export interface IndexChanges {
  entries: Entry[];
  gone: number[];
}

const TERM = /(-?)(?:(name|op|category|dtype|shape|attr):)?(?:"([^"]*)"?|(\S+))/g;
const ANYTHING = "[^\\t]*";
const MOST_LISTED = 1000;

export function buildIndex(steps: IndexChanges[]): Index {
  const index: Index = new Map();
  for (const { entries, gone } of steps) {
    for (const entry of entries) index.set(entry[0][0], entry);
    for (const node of gone) index.delete(node);
  }
  return index;
}

/** As in view/search.py. */
function pattern(named: string | undefined, typed: string): RegExp {
  const field = named ?? (typed.includes("=") ? "attr" : "");
  let text = field === "shape" || field === "attr" ? typed.replace(/[[\]() ]/g, "") : typed;
  if (field === "shape") text = text.replace(/×|(?<=[\d*?])x|x(?=[\d*?])/g, ",");
  const wanted = text
    .split(/\*+/)
    .map((part) => part.replace(/[^\w\s]/g, (sign) => (sign < "\x7f" ? `\\${sign}` : sign)))
    .join(ANYTHING);
  if (!field) return new RegExp(`\t(name|op):${ANYTHING}${wanted}|\tis:${wanted}\t`);
  return new RegExp(field === "name" ? `\tname:${ANYTHING}${wanted}` : `\t${field}:${wanted}\t`);
}

export function search(index: Index, query: string): Found {
  let found = [...index.values()];
  for (const [, negated, field, quoted, plain] of query.toLowerCase().matchAll(TERM)) {
    const wanted = pattern(field, quoted ?? plain);
    found = found.filter(([, line]) => wanted.test(line) !== !!negated);
  }
  return { nodes: found.map(([hit]) => hit[0]), listed: found.slice(0, MOST_LISTED).map(([hit]) => hit) };
}

export function trace(index: Index, { node, way, depth }: Params): number[] {
  const edges = new Map([...index].map(([id, entry]) => [id, way === "producers" ? entry[2] : []]));
  if (way === "consumers")
    for (const [id, entry] of index) for (const source of entry[2]) edges.get(source)?.push(id);
  const distances = new Map([[node as number, 0]]);
  for (const [id, distance] of distances)
    for (const next of distance === depth ? [] : (edges.get(id) ?? []))
      if (!distances.has(next)) distances.set(next, distance + 1);
  return [...distances.keys()];
}
