/** The answers that an exported page carries. Their format is written by widget/page.py. */

import { fromBase64 } from "../files";
import type { Contents, Tables } from "../messages";
import type { Answer, Params, RequestName } from "../source";

function included<Found>(found: Found | undefined): Found {
  if (found === undefined) throw new Error("This page does not include that. Open the model in a notebook.");
  return found;
}

export class Recording {
  readonly contents: Contents;
  /** As text, since most are never used. */
  private readonly answers: string[];

  private constructor(lines: string[]) {
    this.contents = JSON.parse(lines[0]);
    this.answers = lines.slice(1);
  }

  static async unpack(base64: string): Promise<Recording> {
    const stream = new Blob([fromBase64(base64)]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Recording((await new Response(stream).text()).split("\n"));
  }

  /** The branch's graphs as far as this one. */
  upTo(graph: number): number[] {
    const { steps } = this.contents.history;
    const graphs = [...new Set(steps.flatMap((step) => [step.before ?? step.graph, step.graph]))];
    return graphs.slice(0, graphs.indexOf(graph) + 1);
  }

  /** The recorded answer to a request. */
  answer<Name extends RequestName>(name: Name, params: Params<Name>): Answer<Name> {
    const key = (given: Record<string, unknown>) =>
      Object.keys(given)
        .sort()
        .map((each) => given[each]);
    if (this.contents.kinds[name] !== "inherited") return included(this.first(name, [key(params)]));
    const graphs = this.upTo((params as { graph: number }).graph).reverse();
    const keys = graphs.map((graph) => key({ ...params, graph }));
    const found = this.first(name, keys);
    // What no graph so far has had is null, as from a kernel; unless the page has none of these answers.
    return included(found === undefined && name in this.contents.numbers ? null : found);
  }

  /** A table's entry for the first of these keys that has one. */
  find<Name extends keyof Tables>(
    table: Name,
    ...keys: Tables[Name]["key"][]
  ): Tables[Name]["entry"] | undefined {
    return this.first(table, keys);
  }

  get<Name extends keyof Tables>(table: Name, ...keys: Tables[Name]["key"][]): Tables[Name]["entry"] {
    return included(this.find(table, ...keys));
  }

  private first(name: string, keys: unknown[]) {
    for (const key of keys) {
      const number = this.contents.numbers[name]?.[JSON.stringify(key)];
      if (number !== undefined) return JSON.parse(this.answers[number]);
    }
  }
}
