/** Searching and tracing as view/queries/search.py and view/queries/dataflow.py do, over the index of panels/finding.py. */

import type { Found, IndexEntry } from "../messages";
import type { Params } from "../source";
import type { Recording } from "./recording";

type Index = Map<number, IndexEntry>;

const TERM =
  /(-?)(?:(name|op|category|scope|module|class|dtype|shape|attr):)?(?:"([^"]*)"?|((?:\s*=\s*(?:"[^"]*"?)?|\[[^\]]*\]?|\([^)]*\)?|\S)+))/g;
const PRINTED_TYPE = /^(?:([\p{L}\p{N}_]*)(\[.*)|(.*×.*|\d+(?:x[\d*]+)+))$/u;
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

const wildcards = (text: string): string =>
  text
    .split(/\*+/)
    .map((part) => part.replace(/[^\w\s]/g, (sign) => (sign < "\x7f" ? `\\${sign}` : sign)))
    .join(ANYTHING);

const compact = (text: string): string => text.replace(/[[\]()\s"']/g, "");

const dims = (text: string): string =>
  wildcards(compact(text).replaceAll("×", ",") || "scalar").replaceAll("x", "[x,]");

function isAboutTypes(field: string | undefined, text: string): boolean {
  if (field || text.includes("=")) return field === "dtype" || field === "shape";
  return PRINTED_TYPE.test(text) || new RegExp(`^${wildcards(text)}$`).test("dynamic");
}

function pattern(named: string | undefined, text: string): string {
  const field = named ?? (text.includes("=") ? "attr" : "");
  const isWhole = text.includes("[");
  if (field === "attr") return `\t${isWhole ? "attr" : "(attr|item)"}:${wildcards(compact(text))}\t`;
  if (field === "shape") return `\t${isWhole ? "shape" : "(shape|dim)"}:${dims(text)}\t`;
  const [wanted, path] = [wildcards(text), wildcards(text.replaceAll("/", "."))];
  if (field === "name") return `\tname:${ANYTHING}${wanted}`;
  if (field === "scope" || field === "module") return `\tscope:(${ANYTHING}\\.)?${path}[.\t]`;
  if (field) return `\t${field}:${wanted}\t`;
  const word = `\t(name|op|class):${ANYTHING}${wanted}|\tscope:${ANYTHING}${path}|\tis:${wanted}\t`;
  const printed = text.match(PRINTED_TYPE);
  return printed ? `${word}|\tshape:${dims(printed[2] ?? printed[3])}\tof:${printed[1] || ANYTHING}\t` : word;
}

export function search(recording: Recording, { graph, query }: Params<"search">): Found {
  let found = [...indexOf(recording, graph).values()];
  let readsTypes = false;
  for (const [, negated, field, quoted, plain] of query.toLowerCase().matchAll(TERM)) {
    const wanted = new RegExp(pattern(field, quoted ?? plain));
    found = found.filter(([, line]) => wanted.test(line) !== !!negated);
    readsTypes ||= isAboutTypes(field, quoted ?? plain);
  }
  found.sort(([[a], , , here], [[b], , , there]) => here[0] - there[0] || here[1] - there[1] || a - b);
  const hits = found.map(([hit]) => hit);
  const is_aside = readsTypes && recording.get("index changes", graph).is_aside;
  return { nodes: hits.map(([node]) => node), listed: hits.slice(0, MOST_LISTED), is_aside };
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
