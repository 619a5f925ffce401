/** "Why this shape?": the chain that made one dim of a value. Mirrors shapes/why.py. */

import type { App } from "../app";
import { type Child, count, h } from "../dom";
import { spotlight, tail } from "./listing";

type Place = [value: number, axis: number | null, element: number | null];

interface Link {
  value: number;
  node: number | null;
  text: string;
  is_key: boolean;
}

type StoredLink = [node: number | null, text: string, is_key: boolean, sources: Place[]];

export interface Dims {
  name: string;
  dims: string[] | null;
  /** The axis that most needs explaining. */
  axis: number | null;
}

const MOST_LINKS = 200;

/** An exported page has each link once, and joins them here as `why` does: origins first. */
async function joinLinks(app: App, graph: number, start: Place): Promise<Link[]> {
  const [links, seen] = [[] as Link[], new Set<string>()];
  const stack: (Place | Link)[] = [start];
  for (let entry = stack.pop(); entry; entry = stack.pop()) {
    if (!Array.isArray(entry)) links.push(entry);
    else if (!seen.has(String(entry))) {
      seen.add(String(entry));
      const [value, axis, element] = entry;
      const params = { graph, value, axis, element };
      const [node, text, is_key, sources] = await app.ask<StoredLink>("shape_link", params);
      stack.push({ value, node, text, is_key }, ...sources.reverse());
    }
  }
  return links;
}

export function chainOf(app: App, graph: number, value: number, axis: number | null): Promise<Link[]> {
  return app.live ? app.ask("why_shape", { graph, value, axis }) : joinLinks(app, graph, [value, axis, null]);
}

export function lightChain(app: App, links: Link[], label: string): void {
  const nodes = links.flatMap(({ node }) => node ?? []);
  spotlight(app, { nodes, values: links.map(({ value }) => value), dim: true, label });
}

/** Runs of links that only pass the size on are folded. */
export function drawChain(app: App, links: Link[]): HTMLElement {
  const row = ({ node, value, text, is_key }: Link) => {
    const onclick = () => app.reveal(node === null ? { value } : { node });
    const [, who = "", name = "", what = text] =
      text.match(/^([^']*) '(.*?)': ((?:axis|element|the) .*)$/s) ?? [];
    return h(
      is_key ? "button.row.key" : "button.row",
      { onclick, title: text },
      who && h("div", {}, h("b", {}, who), tail(name)),
      h("small", {}, what),
    );
  };
  const rows: Child[] = [];
  let passed: Link[] = [];
  for (const link of links) {
    if (!link.is_key && link !== links.at(-1)) {
      passed.push(link);
      continue;
    }
    const run = passed;
    const folded = h("details", {}, h("summary", {}, `passed on through ${count(run.length)} tensors`));
    folded.addEventListener("toggle", () => folded.append(...run.map(row)), { once: true });
    rows.push(...(run.length < 3 ? run.map(row) : [folded]), row(link));
    passed = [];
  }
  const [first, rest] = [rows.slice(0, MOST_LINKS), rows.slice(MOST_LINKS)];
  const more = rest.length > 0 && h("details", {}, h("summary", {}, `${count(rest.length)} more`), rest);
  return h("div.chain", {}, first, more);
}
