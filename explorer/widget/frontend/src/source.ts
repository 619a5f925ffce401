/** Where answers come from: a kernel, or the recording in an exported page. */

import type { Loss } from "./kernel";
import type { Watched } from "./lab/jupyterlab";
import type { Asked, Cleared, History, KernelEvent, Reply, Requests, Target, Traits } from "./messages";

export type RequestName = keyof Requests;
export type Params<Name extends RequestName> = Requests[Name]["params"];
export type Answer<Name extends RequestName> = Requests[Name]["answer"];

/** The parameters of a request, as arguments. They may be left out if none is needed. */
export type Asking<Name extends RequestName> =
  Record<never, never> extends Params<Name> ? [params?: Params<Name>] : [params: Params<Name>];

/** The names of the requests that are of this shape, such as `{ kind: "listing" }`. */
export type RequestsWith<Shape> = {
  [Name in RequestName]: Requests[Name] extends Shape ? Name : never;
}[RequestName];

const FOLLOWED = ["history", "target", "overlay", "lit"] as const;
type Followed = (typeof FOLLOWED)[number];

/** What the kernel says unasked: an event, or that a trait has changed. */
export type SourceEvent =
  | KernelEvent
  | { [Name in Followed]: [Name, Traits[`_${Name}`]] }[Followed]
  | ["turn", boolean]
  | ["kernel", Loss | null];

export const sameTarget = (a: Target | null, b: Target | null): boolean =>
  JSON.stringify(a) === JSON.stringify(b);

export interface Source {
  /** False in an exported page, which can only replay. */
  readonly live: boolean;
  readonly history: History;
  /** Whether the graph is to flow from left to right. */
  readonly sideways: boolean;
  ask<Name extends RequestName>(name: Name, params: Params<Name>): Promise<Answer<Name>>;
  /** Tell Python what was selected. */
  select(target: Target | null): void;
  /** Tell Python which way the graph flows. */
  turn(sideways: boolean): void;
  listen(listener: (...event: SourceEvent) => void): void;
}

/** The part of anywidget's model that is used here. Traits are JSON. */
export interface Model {
  /** Not every host has one. */
  readonly widget_manager?: { kernel?: Partial<Watched> | null };
  get(trait: keyof Traits): string;
  set(trait: keyof Traits, value: string): void;
  save_changes(): void;
  send(message: Asked | Cleared, callbacks: undefined, buffers: ArrayBuffer[]): void;
  on(event: `change:${keyof Traits}`, listener: () => void): void;
  on(event: "msg:custom", listener: (reply: Partial<Reply>, buffers: DataView[]) => void): void;
}

export const trait = <Name extends keyof Traits>(model: Model, name: Name): Traits[Name] =>
  JSON.parse(model.get(name));

export class KernelSource implements Source {
  readonly live = true;
  // Views of one widget hear each other's replies.
  private readonly name = Math.random().toString(36).slice(2);
  private sent = 0;
  private readonly waiting = new Map<
    string,
    { resolve(answer: unknown): void; reject(error: Error): void }
  >();

  private listener: (...event: SourceEvent) => void = () => {};
  loss: Loss | null = null;
  /** Whether the page has gone without an answer for want of a kernel. */
  hasMissed = false;

  constructor(private readonly model: Model) {}

  /** Nothing is left waiting. Only a server that was out of reach can come back. */
  hear(loss: Loss | null): void {
    if (loss === this.loss || (this.loss && this.loss !== "unreachable")) return;
    this.loss = loss;
    this.listener("kernel", loss);
    if (!loss) return;
    this.listener("progress", null);
    for (const { reject } of this.waiting.values()) reject(this.missed());
    this.waiting.clear();
  }

  close(): void {
    this.listener = () => {};
  }

  /** It has no message, since the page's notice says it all. */
  private missed(): Error {
    this.hasMissed = true;
    return new Error();
  }

  get history(): History {
    return trait(this.model, "_history");
  }

  ask<Name extends RequestName>(method: Name, given: Params<Name>): Promise<Answer<Name>> {
    const { data, ...params }: Asked["params"] = given;
    if (method === "opening") {
      const { before, after, scenes } = trait(this.model, "_opening");
      if (before === params.before && after === params.after) return Promise.resolve(scenes);
    }
    if (this.loss) return Promise.reject(this.missed());
    const id = `${this.name}${this.sent++}`;
    return new Promise((resolve, reject) => {
      this.waiting.set(id, { resolve, reject });
      this.model.send({ type: "Asked", id, method, params }, undefined, data ? [data as ArrayBuffer] : []);
    });
  }

  select(target: Target | null): void {
    this.set("_target", target);
  }

  get sideways(): boolean {
    return trait(this.model, "left_to_right");
  }

  turn(sideways: boolean): void {
    this.set("left_to_right", sideways);
  }

  private set<Name extends keyof Traits>(name: Name, value: Traits[Name]): void {
    this.model.set(name, JSON.stringify(value));
    if (!this.loss) this.model.save_changes();
  }

  listen(given: (...event: SourceEvent) => void): void {
    this.listener = given;
    const listener = (...event: SourceEvent) => this.listener(...event);
    this.model.on("change:left_to_right", () => listener("turn", this.sideways));
    for (const name of FOLLOWED) {
      const tell = () => listener(...([name, trait(this.model, `_${name}`)] as SourceEvent));
      this.model.on(`change:_${name}`, tell);
      if (name === "target" || trait(this.model, `_${name}`)) tell();
    }
    this.model.on("msg:custom", (reply, [body]) => {
      const parsed = () => JSON.parse(new TextDecoder().decode(body));
      if (!reply.id) return listener(...(parsed() as KernelEvent));
      const asker = this.waiting.get(reply.id);
      if (!asker) return;
      this.waiting.delete(reply.id);
      if (reply.history) listener("history", JSON.parse(reply.history));
      if (reply.error === undefined) asker.resolve(parsed());
      else asker.reject(new Error(reply.error));
    });
  }
}
