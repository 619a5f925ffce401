/** The state that the parts of the page share, and the commands that change it. */

import type { Memory } from "./memory";
import type { History, NamedGraph, StepInfo, Target } from "./messages";
import type { EditRequest } from "./panels/editing";
import type { Popup } from "./panels/popup";
import type { TabTitle } from "./sides";
import {
  type Answer,
  type Asking,
  type Params,
  type RequestName,
  type Source,
  type SourceEvent,
  sameTarget,
} from "./source";

export type Mode = "before" | "diff" | "after";

/** Nodes and values to mark on the graph. Closed groups count those inside them. */
export interface Lit {
  nodes?: number[];
  values?: number[];
  /** Fade everything else. */
  dim?: boolean;
  /** Shown in a chip that puts the light out. */
  label?: string;
  /** It is true of these two graphs only, and goes out when others are shown. */
  transient?: boolean;
}

export interface Action {
  /** Its `aria-label`, and its line on the help card. */
  label: string;
  /** As in `KeyboardEvent.key`; named keys may follow "Shift+". */
  keys: string[];
  run(key: string): unknown;
}

/** A step, or any graph, to compare the current one with; null for the step before it. */
export type Base = number | NamedGraph | null;

type KernelEvents = { [Event in SourceEvent as Event[0]]: Event[1] };

export interface Events extends Omit<KernelEvents, "target" | "lit"> {
  /** `before` or `after` changed: another pair of graphs is to be shown. */
  frame: undefined;
  select: Target | null;
  /** Only how the graph is drawn changed. */
  look: undefined;
  reveal: Target[];
  /** The right-hand panel with this title is to be shown. */
  panel: TabTitle;
  popup: Popup;
  /** The menu of edits is to open. */
  edit: EditRequest;
  /** Something went wrong. An empty one takes the last away. */
  message: string;
  /** The page is now this wide. */
  width: number;
  /** This query is to be searched for. */
  search: string;
  /** The Shapes panel is to explain the selection. */
  why: undefined;
  /** The step's measurement of this kind is to be shown. */
  measurement: string;
  close: undefined;
}

const SETTLE_MS = 40;

export class App {
  readonly root = document.createElement("div");
  readonly actions = new Set<Action>();
  /** Closes what is open, the latest last. */
  readonly dismissals = new Set<() => void>();
  readonly live: boolean;
  history: History;
  mode: Mode = "diff";
  selection: Target | null = null;
  lit: Lit | null = null;
  base: Base = null;
  /** Whether pairs that quantise and dequantise are drawn as edges. */
  folds = false;
  /** A part of the current graph that is shown alone. */
  region: NamedGraph | null = null;

  private readonly listeners = new Map<string, Set<(data: never) => void>>();
  private runningJobs = 0;
  /** How many `goto`s the kernel has yet to answer. */
  private pendingMoves = 0;
  /** The step that the kernel is reading, or is to read next. */
  private heading: number | null = null;
  /** What the kernel last said, which `history` is ahead of while there are moves. */
  private latest: History;

  constructor(
    private readonly source: Source,
    readonly memory: Memory,
  ) {
    Object.assign(this.root, { className: "explorer", tabIndex: 0, ariaBusy: "true" });
    Object.assign(this.root.dataset, { lmSuppressShortcuts: true, jpSuppressContextMenu: true });
    this.live = source.live;
    const { history, live } = source;
    const kept = memory.keep("app", () => ({
      index: this.history.index,
      mode: this.mode,
      folds: this.folds,
      selection: this.selection,
    }));
    // A kernel keeps the step itself.
    this.history = this.latest = kept && !live ? { ...history, index: kept.index } : history;
    this.mode = kept?.mode ?? this.mode;
    this.folds = kept?.folds ?? false;
    this.selection = kept?.selection ?? null;
  }

  /** Start to hear the source, once every part listens. */
  connect(): void {
    this.source.listen((...[event, data]) => {
      if (event === "history") this.receive(data);
      else if (event === "target") this.follow(data);
      else if (event === "lit") this.light(data?.nodes.length ? data : null);
      else this.emit(event, data);
    });
    if (this.memory.isRestored && this.selection) this.emit("select", this.selection);
  }

  /** Whether Python has the graph flow from left to right. */
  get sideways(): boolean {
    return this.source.sideways;
  }

  set sideways(sideways: boolean) {
    this.source.turn(sideways);
  }

  get step(): StepInfo {
    return this.history.steps[this.history.index];
  }

  /** Whether there is a step to go forward to, or a pass to run. */
  get hasNext(): boolean {
    const { index, steps, upcoming } = this.history;
    const { partial, inside } = this.step;
    return index < steps.length - 1 || (this.live && (upcoming.length > 0 || !!(partial || inside)));
  }

  get selectedNode(): number | undefined {
    return this.selection && "node" in this.selection ? this.selection.node : undefined;
  }

  get selectedValue(): number | undefined {
    return this.selection && "value" in this.selection ? this.selection.value : undefined;
  }

  /** The numbers of the two graphs on screen. */
  get after(): number {
    return this.region?.graph ?? this.step.graph;
  }

  get before(): number {
    return this.region?.graph ?? this.graphOf(this.base);
  }

  graphOf(base: Base): number {
    const { steps, index } = this.history;
    const { before } = steps[index];
    if (base === null && typeof before === "number") return before;
    const chosen = base ?? Math.max(index - 1, 0);
    return (typeof chosen === "number" ? steps[chosen] : chosen).graph;
  }

  /** Returns the function that ends this. */
  on<Name extends keyof Events>(name: Name, listener: (data: Events[Name]) => void): () => void {
    const listeners = this.listeners.get(name) ?? new Set();
    this.listeners.set(name, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  emit<Name extends keyof Events>(name: Name, data?: Events[Name]): void {
    for (const listener of this.listeners.get(name) ?? []) listener(data as never);
  }

  /** A question that changes nothing. It rejects with the handler's message. */
  ask<Name extends RequestName>(name: Name, ...[params]: Asking<Name>): Promise<Answer<Name>> {
    return this.source.ask(name, params ?? ({} as Params<Name>));
  }

  /** A request that may change the session. A failure is shown, and gives undefined. */
  command<Name extends RequestName>(name: Name, ...params: Asking<Name>): Promise<Answer<Name> | undefined> {
    this.emit("message", "");
    return this.busy(this.ask(name, ...params));
  }

  /** Keep `aria-busy` true until the job ends. A failure is shown, and gives undefined. */
  async busy<Result>(job: Promise<Result>): Promise<Result | undefined> {
    this.runningJobs++;
    this.root.ariaBusy = "true";
    try {
      return await job;
    } catch (error) {
      this.emit("message", (error as Error).message);
    } finally {
      this.root.ariaBusy = String(--this.runningJobs > 0);
    }
  }

  /** Resolves once the picture is drawn. What is only nice to have waits for it, to keep the kernel free. */
  async settled(): Promise<void> {
    do await new Promise((later) => setTimeout(later, SETTLE_MS));
    while (this.runningJobs && this.root.isConnected);
  }

  /** A recorded step is shown at once, even while the kernel is busy. */
  async goto(index: number): Promise<void> {
    if (index < 0 || index >= this.history.steps.length || index === this.place) return;
    if (this.history.on_demand) return this.read(index);
    // Only the kernel has the whole of a step that is shown in part.
    if (this.live && this.step.inside) return void (await this.command("goto", { index }));
    this.adopt({ ...this.history, index });
    if (!this.live) return;
    this.pendingMoves++;
    await this.command("goto", { index });
    this.pendingMoves--;
    // If the kernel only confirms what is shown, the panels need not ask again.
    const { revision } = this.latest;
    if (JSON.stringify({ ...this.history, revision }) === JSON.stringify(this.latest))
      this.latest = Object.assign(this.history, { revision });
    this.receive(this.latest);
  }

  /** The step from which the next move counts. */
  get place(): number {
    return this.heading ?? this.history.index;
  }

  /** Of the steps that are asked for while the kernel reads one, only the last is read. */
  private async read(index: number): Promise<void> {
    const isReading = this.heading !== null;
    this.heading = index;
    this.emit("history", this.history);
    if (isReading) return;
    for (let asked = -1; asked !== this.heading; ) {
      asked = this.heading;
      await this.command("goto", { index: asked });
    }
    this.heading = null;
    this.emit("history", this.history);
  }

  /** The nearest step in that direction that did or said something. Past the last, the number of steps. */
  stepWorthALook(by: number): number {
    const { steps } = this.history;
    let at = this.place + by;
    while (steps[at]?.dull) at += by;
    return at;
  }

  /** Forward, past the steps that show nothing. */
  next(): void {
    const [at, { length }] = [this.stepWorthALook(1), this.history.steps];
    if (this.live && (at === length || this.step.inside)) this.command("step_to_change");
    else this.goto(Math.min(at, length - 1));
  }

  nextOne(): void {
    const { index, steps } = this.history;
    if (this.live && (index === steps.length - 1 || this.step.inside)) this.command("step");
    else this.goto(this.place + 1);
  }

  /** Compare the current step with another, or with null, the one before it. Needs a kernel. */
  async compare(base: Base): Promise<void> {
    const isFar = typeof base === "number" && this.history.steps[base].graph < 0;
    const found = isFar ? await this.command("compared_step", { index: base }) : base;
    this.reframe(() => {
      this.base = found ?? null;
    });
  }

  isolate(region: App["region"]): void {
    this.reframe(() => {
      this.region = region;
    });
  }

  fold(folds: boolean): void {
    this.folds = folds;
    this.emit("frame");
  }

  setMode(mode: Mode): void {
    this.mode = mode;
    this.emit("look");
  }

  select(target: Target | null): void {
    this.selection = target;
    this.source.select(target);
    this.emit("select", target);
  }

  /** Open the groups around these, and move the camera to them. */
  reveal(...targets: Target[]): void {
    this.emit("reveal", targets);
  }

  /** Select and reveal. */
  show(target: Target): void {
    this.select(target);
    this.reveal(target);
  }

  light(lit: Lit | null): void {
    this.lit = lit;
    this.emit("look");
  }

  /** Keyboard input goes to the page, and the notebook stays where it is. */
  focus(): void {
    this.root.focus({ preventScroll: true });
  }

  /** Bind an action's keys, and list it on the help card. Returns the function that ends this. */
  action(action: Action): () => void {
    this.actions.add(action);
    return () => this.actions.delete(action);
  }

  private follow(target: Target | null): void {
    if (sameTarget(target, this.selection)) return;
    this.selection = target;
    this.emit("select", target);
    if (target) this.reveal(target);
  }

  /** While moves are on their way to the kernel, what it says of its place is out of date. */
  private receive(history: History): void {
    if (history.revision > this.latest.revision) this.latest = history;
    if (!this.pendingMoves && this.latest !== this.history) this.adopt(this.latest);
  }

  private adopt(history: History): void {
    const { index, steps } = this.history;
    const moved = history.index !== index || history.steps[index].graph !== steps[index].graph;
    this.reframe(() => {
      this.history = history;
      if (moved) this.region = null;
      if (moved || (typeof this.base === "number" && this.base >= history.steps.length)) this.base = null;
    });
    this.emit("history", history);
  }

  private reframe(change: () => void): void {
    const place = () => `${this.before} ${this.after} ${this.history.index} ${JSON.stringify(this.base)}`;
    const old = place();
    change();
    if (place() === old) return;
    this.emit("frame");
    if (this.lit?.transient) this.light(null);
  }
}
