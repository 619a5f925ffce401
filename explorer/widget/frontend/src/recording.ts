/** The source of an exported page. Its format is written by widget/page.py. */

import type { History } from "./history";
import type { Params, Source } from "./source";

export class RecordedSource implements Source {
  readonly live = false;
  readonly history: History;
  private readonly requests: Record<string, number>;

  private constructor(private readonly lines: string[]) {
    ({ history: this.history, requests: this.requests } = JSON.parse(lines[0]));
  }

  static async unpack(base64: string): Promise<RecordedSource> {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new RecordedSource((await new Response(stream).text()).split("\n"));
  }

  async ask<Answer>(method: string, params: Params): Promise<Answer> {
    if (method === "scenes") {
      const { before, after } = params;
      const scene = (key: string) => [key, this.find("scene", { before, after, key }) ?? null];
      return Object.fromEntries((params.keys as string[]).map(scene));
    }
    const answer = this.find(method, params);
    if (answer === undefined)
      throw new Error("This page does not include that. Open the model in a notebook.");
    return answer as Answer;
  }

  /** An answer about a `graph` holds for later graphs too, until another is recorded. */
  private find(method: string, params: Params): unknown {
    const graphs = this.history.steps.map((step) => step.graph);
    const earlier = graphs.slice(0, graphs.indexOf(params.graph as number) + 1).reverse();
    for (const tried of "graph" in params ? earlier.map((graph) => ({ ...params, graph })) : [params]) {
      const names = Object.keys(tried).sort();
      const line = this.requests[method + JSON.stringify(names.map((name) => (tried as Params)[name]))];
      if (line !== undefined) return JSON.parse(this.lines[line + 1]);
    }
    return method.endsWith("_details") ? null : undefined;
  }

  select(): void {}

  listen(): void {}
}
