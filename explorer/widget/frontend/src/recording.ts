/** The source of an exported page. Its format is written by widget/page.py. */

import { fromBase64 } from "./dom";
import type { History } from "./history";
import { buildIndex, type Index, type IndexChanges, search, trace } from "./offline";
import type { Params, Source } from "./source";

export class RecordedSource implements Source {
  readonly live = false;
  readonly history: History;
  private readonly requests: Record<string, number>;

  private indexed?: [graph: unknown, Index];

  private constructor(private readonly lines: string[]) {
    ({ history: this.history, requests: this.requests } = JSON.parse(lines[0]));
  }

  static async unpack(base64: string): Promise<RecordedSource> {
    const stream = fromBase64(base64).stream().pipeThrough(new DecompressionStream("gzip"));
    return new RecordedSource((await new Response(stream).text()).split("\n"));
  }

  async ask<Answer>(method: string, params: Params): Promise<Answer> {
    if (method === "scenes") {
      const { before, after } = params;
      const scene = (key: string) => [key, this.find("scene", { before, after, key }) ?? null];
      return Object.fromEntries((params.keys as string[]).map(scene));
    }
    if (method === "search") return search(this.index(params), params.query as string) as Answer;
    if (method === "trace") return trace(this.index(params), params) as Answer;
    const answer = this.find(method, params);
    if (answer === undefined)
      throw new Error("This page does not include that. Open the model in a notebook.");
    return answer as Answer;
  }

  private index({ graph }: Params): Index {
    if (this.indexed?.[0] !== graph) {
      const changes = this.upTo(graph).map((of) => this.find("index_changes", { of }) as IndexChanges);
      this.indexed = [graph, buildIndex(changes)];
    }
    return this.indexed?.[1] as Index;
  }

  /** The branch's graphs as far as this one. */
  private upTo(graph: unknown): number[] {
    const graphs = [...new Set(this.history.steps.map((step) => step.graph))];
    return graphs.slice(0, graphs.indexOf(graph as number) + 1);
  }

  /** An answer about a `graph` holds for later graphs too, until another is recorded. */
  private find(method: string, params: Params): unknown {
    const earlier = this.upTo(params.graph).reverse();
    for (const tried of "graph" in params ? earlier.map((graph) => ({ ...params, graph })) : [params]) {
      const names = Object.keys(tried).sort();
      const line = this.requests[method + JSON.stringify(names.map((name) => (tried as Params)[name]))];
      if (line !== undefined) return JSON.parse(this.lines[line + 1]);
    }
    // The details of what no graph so far has had are null, as from a kernel.
    return method.endsWith("_details") ? null : undefined;
  }

  select(): void {}

  listen(): void {}
}
