/** "Why this shape?": the chain that made one dim of a value. Mirrors shapes/why.py. */

import type { App } from "../app";
import { type Child, count, h } from "../dom";
import { spotlight, tail } from "./listing";

export interface Link {
  value: number;
  node: number | null;
  text: string;
  is_key: boolean;
}

export interface Dims {
  name: string;
  dims: string[] | null;
  /** The axis that most needs explaining. */
  axis: number | null;
}

const MOST_LINKS = 200;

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
