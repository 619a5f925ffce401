/** The lines of the text view, which of them are listed, and their words. */

import type { App } from "../app";
import type { LineRun, Target } from "../messages";

export interface Line {
  kind: LineRun[0];
  key: number;
  depth: number;
  mark: LineRun[4];
  /** In the graph after, and before; null for a removed or an unchanged line. They come once it is in view. */
  words?: [after: string | null, before: string | null];
}

/** A line's index, or a range of unchanged lines that are folded away. */
export type Entry = number | [from: number, to: number];

const CONTEXT = 2;

export class Lines {
  readonly all: Line[] = [];
  readonly changes: number;

  constructor(
    private readonly graphs: { before: number; after: number },
    runs: LineRun[],
  ) {
    for (const [kind, first, count, depth, mark] of runs)
      for (let key = first; key < first + count; key++) this.all.push({ kind, key, depth, mark });
    this.changes = runs.reduce((sum, [, , count, , mark]) => sum + (mark ? count : 0), 0);
  }

  /** Constants stand at the top, and tell less than the nodes that read them. */
  get firstChange(): number {
    const node = this.all.findIndex(({ kind, mark }) => mark && kind === "node");
    return node < 0 ? this.all.findIndex(({ mark }) => mark) : node;
  }

  /** The index of the line that defines it, or -1. */
  async find(app: App, target: Target): Promise<number> {
    const of = (kind: Line["kind"], key: number) =>
      this.all.findIndex((line) => line.key === key && line.kind === kind);
    if ("node" in target) return of("node", target.node);
    const constant = of("constant", target.value);
    if (constant >= 0) return constant;
    for (const graph of [this.graphs.after, this.graphs.before]) {
      const found = await app.ask("value_details", { graph, ...target });
      // What no node makes is an input, and those are in the first line.
      if (found) return Math.max(of("node", found.item ?? -1), 0);
    }
    return -1;
  }

  /** The changed lines with their neighbours, and whatever else `isKept`. */
  folded(isKept: (at: number) => boolean): Entry[] {
    const isNear = new Uint8Array(this.all.length);
    this.all.forEach(({ mark }, at) => {
      if (mark) isNear.fill(1, Math.max(at - CONTEXT, 0), at + CONTEXT + 1);
    });
    const entries: Entry[] = [];
    for (let at = 0; at < isNear.length; at++) {
      const from = at;
      while (at < isNear.length && !isNear[at] && !isKept(at)) at++;
      if (at > from) entries.push(at - from > 1 ? [from, at] : from);
      if (at < isNear.length) entries.push(at);
    }
    return entries;
  }

  async fetch(app: App, wanted: Line[]): Promise<void> {
    const ask = async (graph: number, some: Line[]) => {
      const lines = some.map(({ kind, key }): [Line["kind"], number] => [kind, key]);
      const texts = lines.length ? await app.ask("text_lines", { graph, lines }) : [];
      return new Map(some.map((line, at) => [line, texts[at]]));
    };
    const [staying, old] = [
      wanted.filter(({ mark }) => mark !== "removed"),
      wanted.filter(({ mark }) => mark && mark !== "added"),
    ];
    const [after, before] = await Promise.all([
      ask(this.graphs.after, staying),
      ask(this.graphs.before, old),
    ]);
    for (const line of wanted) line.words = [after.get(line) ?? null, before.get(line) ?? null];
  }
}

export const targetOf = ({ kind, key }: Line): Target | null =>
  kind === "node" ? { node: key } : kind === "constant" ? { value: key } : null;
