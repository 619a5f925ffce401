/** One widget's model, straight over its comm. JupyterLab's widget manager serves only notebooks and consoles. */

import type { Model } from "../source";
import type { Comm } from "./jupyterlab";

type Listener = (...data: never[]) => void;

export class CommModel implements Model {
  /** Resolves when the state has come. */
  readonly ready: Promise<void>;
  private readonly state: Record<string, unknown> = {};
  private unsaved: Record<string, unknown> = {};
  private readonly listeners: [event: string, Listener][] = [];

  constructor(
    private readonly comm: Comm,
    readonly widget_manager: Model["widget_manager"],
  ) {
    this.ready = new Promise((resolve) => {
      comm.onMsg = ({ content: { data }, buffers = [] }) => {
        if (data.method === "custom") this.emit("msg:custom", data.content, buffers);
        if (data.method !== "update") return;
        const changed = Object.entries(data.state as object).filter(
          ([name, now]) => this.state[name] !== now,
        );
        Object.assign(this.state, data.state);
        for (const [name] of changed) this.emit(`change:${name}`);
        if (this.state._esm) resolve();
      };
    });
    comm.send({ method: "request_state" });
  }

  get(trait: string): string {
    return this.state[trait] as string;
  }

  set(trait: string, value: string): void {
    this.state[trait] = this.unsaved[trait] = value;
  }

  save_changes(): void {
    this.comm.send({ method: "update", state: this.unsaved, buffer_paths: [] });
    this.unsaved = {};
  }

  send(content: object, _: undefined, buffers: ArrayBuffer[]): void {
    this.comm.send({ method: "custom", content }, {}, buffers);
  }

  on(event: string, listener: Listener): void {
    this.listeners.push([event, listener]);
  }

  private emit(event: string, ...data: unknown[]): void {
    for (const [heard, listener] of this.listeners) if (heard === event) listener(...(data as never[]));
  }
}
