/** The answers that an exported page carries. Their format is written by widget/page.py. */

import { fromBase64 } from "../dom";
import type { History } from "../history";
import type { Params } from "../source";

export class Recording {
  readonly history: History;
  /** For each request, the number of its answer. */
  private readonly requests: Record<string, number>;
  /** As text, since most are never used. */
  private readonly answers: string[];

  private constructor(lines: string[]) {
    ({ history: this.history, requests: this.requests } = JSON.parse(lines[0]));
    this.answers = lines.slice(1);
  }

  static async unpack(base64: string): Promise<Recording> {
    const stream = new Blob([fromBase64(base64)]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Recording((await new Response(stream).text()).split("\n"));
  }

  /** The branch's graphs as far as this one. */
  upTo(graph: unknown): number[] {
    const graphs = [...new Set(this.history.steps.map((step) => step.graph))];
    return graphs.slice(0, graphs.indexOf(graph as number) + 1);
  }

  /** An answer about a `graph` holds for later graphs too, until another is recorded. */
  find<Answer>(method: string, params: Params): Answer | undefined {
    const earlier = this.upTo(params.graph).reverse();
    const tries: Params[] = "graph" in params ? earlier.map((graph) => ({ ...params, graph })) : [params];
    for (const tried of tries) {
      const names = Object.keys(tried).sort();
      const number = this.requests[method + JSON.stringify(names.map((name) => tried[name]))];
      if (number !== undefined) return JSON.parse(this.answers[number]);
    }
  }

  get<Answer>(method: string, params: Params): Answer {
    const answer = this.find<Answer>(method, params);
    if (answer === undefined)
      throw new Error("This page does not include that. Open the model in a notebook.");
    return answer;
  }
}
