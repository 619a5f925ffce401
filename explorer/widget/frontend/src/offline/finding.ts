/** Searching and tracing as view/queries/search.py and view/queries/dataflow.py do, over the index of panels/finding.py. */

import type { Found, IndexEntry } from "../messages";
import type { Params } from "../source";
import type { Recording } from "./recording";

type Index = Map<number, IndexEntry>;

const TERM = /(-?)(?:(name|op|category|dtype|shape|attr):)?(?:"([^"]*)"?|(\S+))/g;
const ANYTHING = "[^\\t]*";
const MOST_LISTED = 1000;

const latest = new WeakMap<Recording, { graph: number; index: Index }>();

/** A graph's nodes by id, from the changes that each step up to it made. */
function indexOf(recording: Recording, graph: number): Index {
  const known = latest.get(recording);
  if (known?.graph === graph) return known.index;
  const index: Index = new Map();
  for (const of of recording.upTo(graph)) {
    const { entries, gone } = recording.get("index changes", of);
    for (const entry of entries) index.set(entry[0][0], entry);
    for (const node of gone) index.delete(node);
  }
  latest.set(recording, { graph, index });
  return index;
}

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

export function search(recording: Recording, { graph, query }: Params<"search">): Found {
  let found = [...indexOf(recording, graph).values()];
  for (const [, negated, field, quoted, plain] of query.toLowerCase().matchAll(TERM)) {
    const wanted = pattern(field, quoted ?? plain);
    found = found.filter(([, line]) => wanted.test(line) !== !!negated);
  }
  found.sort(([[a], , , here], [[b], , , there]) => here[0] - there[0] || here[1] - there[1] || a - b);
  const hits = found.map(([hit]) => hit);
  return { nodes: hits.map(([node]) => node), listed: hits.slice(0, MOST_LISTED) };
}

export function trace(recording: Recording, { graph, node, way, depth }: Params<"trace">): number[] {
  const index = indexOf(recording, graph);
  if (!index.has(node))
    throw new Error(`that node is not in this step of ${recording.contents.history.title}`);
  const edges = new Map([...index].map(([id, [, , sources]]) => [id, way === "producers" ? sources : []]));
  if (way === "consumers")
    for (const [id, [, , sources]] of index) for (const source of sources) edges.get(source)?.push(id);
  const distances = new Map([[node, 0]]);
  for (const [id, distance] of distances)
    for (const next of distance === depth ? [] : (edges.get(id) ?? []))
      if (!distances.has(next)) distances.set(next, distance + 1);
  return [...distances.keys()];
}
