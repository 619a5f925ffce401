/** Where answers come from: a kernel, or the recording in an exported page. */

import type { History } from "./history";

export type Params = Record<string, unknown>;

/** What can be selected. */
export type Target = { node: number } | { value: number };

export const sameTarget = (a: Target | null, b: Target | null): boolean =>
  JSON.stringify(a) === JSON.stringify(b);

export interface Source {
  /** False in an exported page, which can only replay. */
  readonly live: boolean;
  readonly history: History;
  ask<Answer>(method: string, params: Params, command?: boolean): Promise<Answer>;
  /** Tell Python what was selected. */
  select(target: Target | null): void;
  /** Events are "history", "target", "overlay", "lit", and whatever a handler emits. */
  listen(listener: (event: string, data: unknown) => void): void;
}

/** The part of anywidget's model that is used here. */
export interface Model {
  get(trait: string): unknown;
  set(trait: string, value: unknown): void;
  save_changes(): void;
  send(message: unknown, callbacks: undefined, buffers: ArrayBuffer[]): void;
  on(event: string, listener: (message: Reply, buffers: DataView[]) => void): void;
}

interface Reply {
  id?: string;
  event?: string;
  error?: string;
  history?: string;
}

export class KernelSource implements Source {
  readonly live = true;
  // Views of one widget hear each other's replies.
  private readonly name = Math.random().toString(36).slice(2);
  private sent = 0;
  private readonly waiting = new Map<string, { resolve(answer: never): void; reject(error: Error): void }>();

  constructor(private readonly model: Model) {}

  get history(): History {
    return JSON.parse(this.model.get("_history") as string);
  }

  ask<Answer>(method: string, { data, ...params }: Params, command = false): Promise<Answer> {
    if (method === "opening") {
      const first = JSON.parse(this.model.get("_opening") as string);
      if (first.before === params.before && first.after === params.after)
        return Promise.resolve(first.scenes);
    }
    const id = `${this.name}${this.sent++}`;
    return new Promise((resolve, reject) => {
      this.waiting.set(id, { resolve, reject });
      this.model.send({ id, method, params, command }, undefined, data ? [data as ArrayBuffer] : []);
    });
  }

  select(target: Target | null): void {
    this.model.set("_target", target);
    this.model.save_changes();
  }

  listen(listener: (event: string, data: unknown) => void): void {
    this.model.on("change:_history", () => listener("history", this.history));
    for (const event of ["target", "overlay", "lit"]) {
      const tell = () => listener(event, this.model.get(`_${event}`) ?? null);
      this.model.on(`change:_${event}`, tell);
      if (this.model.get(`_${event}`)) tell();
    }
    this.model.on("msg:custom", (reply, [body]) => {
      const parsed = () => JSON.parse(new TextDecoder().decode(body)) as never;
      if (reply.event) return listener(reply.event, parsed());
      const asker = this.waiting.get(reply.id ?? "");
      if (!asker) return;
      this.waiting.delete(reply.id ?? "");
      if (reply.history) listener("history", JSON.parse(reply.history));
      if (reply.error === undefined) asker.resolve(parsed());
      else asker.reject(new Error(reply.error));
    });
  }
}
