/** The graph on screen: which scenes it shows, which groups are open, and keeping the user's place. */

import type { App } from "../app";
import type { Box, FirstChange, Scene, Target } from "../messages";
import { spotlight } from "../panels/listing";
import { sameTarget } from "../source";
import { palette } from "../theme";
import { arrange, type Placed, type PlacedBox } from "./arrange";
import { centre, overlaps } from "./geometry";
import { collect, findGroup, findItem, findSame, nearest } from "./locate";
import { type Heat, Light } from "./marks";
import { Painter } from "./paint";
import type { Look } from "./paint-box";
import { type Place, placeOf, restoreCamera } from "./place";
import { itemTarget, parentKey, Scenes } from "./scene";
import { busyView, startView } from "./start";
import { Viewport } from "./viewport";

const KEPT_FRAMES = 8;
const MOST_REVEALED = 12;
const MOST_OPEN = 60000;
const OPENED_TOGETHER = 600;
// Scenes are fetched ahead while all is quiet, so that a busy kernel makes no difference later.
const QUIET_MS = 600;
const MOST_FETCHED_AHEAD = 1500;

export class GraphView {
  readonly viewport = new Viewport(() => this.repaint());
  readonly afterPaint: (() => void)[] = [];
  root: Placed | null = null;
  /** The keys of the open groups. */
  open = new Set<string>();
  dimShapes = false;
  heat: Heat | null = null;
  variables: Record<string, string> = {};
  hovered: { box?: Box; values?: number[] } = {};
  /** The group that the keyboard is on. Groups cannot be selected. */
  cursor: string | null = null;
  /** The visible boxes that read or write variables. */
  variableEnds: PlacedBox[] = [];

  private scenes: Scenes;
  private readonly frames = new Map<string, Scenes>();
  /** Groups that later steps make are to be open too. */
  private allOpen = false;
  private readonly placed = new Map<string, Placed>();
  private light: Light | null = null;
  /** The groups that are open only to show the step's first change. */
  private openedForStep = new Set<string>();
  /** The items that the camera was last sent to. */
  private shownItems: number[] = [];
  private placeKeepers = 0;
  private shownStep = 0;
  private naming = 0;
  private height = 0;
  private queue: Promise<unknown>;
  private repaintDue = 0;
  private fetchAheadDue = 0;
  /** From before a reload, until the first picture. */
  private kept?: Place;

  constructor(private readonly app: App) {
    this.scenes = this.wantedScenes();
    this.kept = app.memory.keep("place", () => (this.root ? placeOf(app, this, this.allOpen) : undefined));
    // A widget's direction is kept in Python, and that of an exported page in the browser.
    this.viewport.sideways = this.kept && !app.live ? this.kept.sideways : app.sideways;
    if (this.kept) {
      const { open, dimShapes } = this.kept;
      this.dimShapes = dimShapes;
      if (open === "all") this.allOpen = true;
      else this.open = new Set(open);
    }
    // Changes wait for the first size.
    this.queue = new Promise((sized) => {
      const stop = this.viewport.followSize((widened) => {
        this.resized(widened);
        sized(undefined);
      });
      app.on("close", stop);
    });
    app.on("close", () => clearTimeout(this.fetchAheadDue));
    app.on("frame", () => this.showFrame());
    app.on("turn", () => this.turn(() => app.sideways));
    app.on("look", () => this.repaint());
    app.on("reveal", (targets) => this.reveal(targets));
    app.on("select", () => {
      this.cursor = null;
      this.repaint();
    });
    this.showFrame();
  }

  /** Changes run one at a time, in order. When the last is done, scenes are fetched ahead. */
  private change(job: () => Promise<void> | void): Promise<unknown> {
    clearTimeout(this.fetchAheadDue);
    this.queue = this.app.busy(this.queue.then(job));
    const mine = this.queue;
    mine.then(() => {
      if (this.queue === mine) this.fetchAheadDue = setTimeout(() => this.fetchAhead(mine), QUIET_MS);
    });
    return mine;
  }

  /** Those of the graphs that the app now asks for. The pairs last used are kept. */
  private wantedScenes(): Scenes {
    // The complement of a graph's number stands for it with its Q/DQ pairs folded.
    const [before, after] = [this.app.before, this.app.folds ? ~this.app.after : this.app.after];
    const key = `${before} ${after}`;
    const scenes = this.frames.get(key) ?? new Scenes(this.app, { before, after });
    this.frames.delete(key);
    this.frames.set(key, scenes);
    if (this.frames.size > KEPT_FRAMES) this.frames.delete([...this.frames.keys()][0]);
    return scenes;
  }

  private showFrame(): void {
    const isRefolded = !!this.root && this.scenes.graphs.after < 0 !== this.app.folds;
    const isRespelt = isRefolded || (this.naming !== this.app.history.naming && !!this.root);
    const keepsPlace = this.placeKeepers > 0 || !!this.kept || isRespelt;
    this.naming = this.app.history.naming;
    this.change(async () => {
      const [scenes, step, { region }] = [this.wantedScenes(), this.app.history.index, this.app];
      const fresh = !this.root || (region && scenes !== this.scenes);
      if (fresh && !this.kept) {
        const first = await this.app.ask("opening", scenes.graphs);
        scenes.add(first);
        for (const key of Object.keys(first)) this.open.add(key);
        this.viewport.moved = false;
      }
      const mayMove = !keepsPlace && !(this.root && scenes === this.scenes);
      const [, found] = await Promise.all([
        scenes.fetch(["", ...this.open]),
        mayMove ? this.firstChange(scenes) : null,
      ]);
      if (this.allOpen) await this.openEverything(scenes);
      const anchors = fresh ? [] : this.anchors();
      const first =
        found && !(await this.isFollowing(scenes)) ? await this.uncover(scenes, found) : undefined;
      // Groups are cut anew when a graph changes: follow the node that the user was looking at.
      const followed = anchors[0]?.box;
      if (!first && followed?.item !== undefined && !followed.group)
        await this.openAround(scenes, followed.item);
      if (scenes !== this.scenes) this.placed.clear();
      [this.scenes, this.shownStep] = [scenes, step];
      this.rearrange(this.viewport.moved || this.selectedBox() ? anchors : [], first);
      if (this.kept) restoreCamera(this.app, this, this.kept);
      this.kept = undefined;
      const changed = nearest(this.root as Placed, this.viewport.area).filter(
        ({ box }) => box.mark || box.changes,
      );
      if (this.app.mode === "diff" && !isRespelt) this.viewport.pulse(changed, palette(this.app).accent);
    });
  }

  /** Boxes to keep still through a change, best first. */
  private anchors(): PlacedBox[] {
    if (!this.root) return [];
    const { area } = this.viewport;
    const selected = this.selectedBox();
    const near = nearest(this.root, area).slice(0, 40);
    const lasting = near.filter(({ box }) => box.mark !== "removed");
    return [...(selected && overlaps(selected, area) ? [selected] : []), ...lasting, ...near];
  }

  /** Place everything again, hold the first anchor that is still there, and draw. With none, go to the start. */
  private rearrange(anchors: PlacedBox[], toShow: number[] = []): void {
    const { viewport } = this;
    const root = this.place("");
    this.root = viewport.extent = root;
    this.variableEnds = collect(root, ({ box, inner }) => !!(inner || box.variable)).filter(
      ({ inner }) => !inner,
    );
    const held = anchors.find((old) => findSame(root, old.box));
    const now = held && findSame(root, held.box);
    if (held && now) {
      // Along the flow its start stays put, and across the flow its middle.
      const [dx, dy] = this.viewport.sideways
        ? [held.x - now.x, centre(held)[1] - centre(now)[1]]
        : [centre(held)[0] - centre(now)[0], held.y - now.y];
      viewport.pan(dx * viewport.zoom, dy * viewport.zoom);
    } else this.toStart();
    const boxes = toShow.flatMap((item) => findItem(root, item) ?? []);
    if (boxes.length) {
      this.shownItems = toShow;
      viewport.jumpTo(boxes);
    }
    this.paint();
  }

  private place(key: string, owner?: Box): Placed {
    let placed = this.placed.get(key);
    if (!placed) {
      const scene = this.scenes.get(key) as Scene;
      const inners = scene.boxes.map((box) =>
        box.group && this.open.has(box.group) && this.scenes.get(box.group)
          ? this.place(box.group, box)
          : undefined,
      );
      placed = arrange(scene, inners, this.viewport.sideways, owner);
      this.placed.set(key, placed);
    }
    return placed;
  }

  private setOpen(key: string, open: boolean): void {
    if (this.open.has(key) === open) return;
    if (open) this.open.add(key);
    else this.open.delete(key);
    for (let outer = key; outer; ) {
      outer = parentKey(outer);
      this.placed.delete(outer);
    }
  }

  private async openAround(scenes: Scenes, item: number): Promise<void> {
    for (const key of (await scenes.pathTo(item)) ?? []) this.setOpen(key, true);
  }

  /** The kernel lays out the next groups while those that have come are placed. */
  private async openEverything(scenes: Scenes): Promise<void> {
    const [waiting, owners] = [[""], new Map<string, Box>()];
    const asked: { keys: string[]; fetched: Promise<void> }[] = [];
    const askMore = () => {
      while (asked.length < 2 && waiting.length && this.open.size < MOST_OPEN) {
        const keys = waiting.splice(0, OPENED_TOGETHER);
        asked.push({ keys, fetched: scenes.fetch(keys) });
      }
      // Only the first failure is reported.
      for (const { fetched } of asked) fetched.catch(() => {});
    };
    const isComplete = (key: string) => scenes.inside(key).every((inner) => this.placed.has(inner));
    askMore();
    for (let next = asked.shift(); next; next = asked.shift()) {
      await next.fetched;
      for (const key of next.keys) {
        this.setOpen(key, true);
        for (const box of scenes.get(key)?.boxes ?? []) {
          if (!box.group) continue;
          owners.set(box.group, box);
          waiting.push(box.group);
        }
      }
      askMore();
      for (let key of scenes === this.scenes ? next.keys : [])
        for (; key && scenes.get(key) && isComplete(key); key = parentKey(key))
          this.place(key, owners.get(key));
    }
  }

  private async fetchAhead(since: Promise<unknown>): Promise<void> {
    const { scenes } = this;
    while (this.app.live && this.queue === since && this.app.root.isConnected) {
      const outer = scenes.size < MOST_FETCHED_AHEAD ? [...scenes.keys()] : [];
      const missing = outer.flatMap((key) => scenes.inside(key)).filter((key) => !scenes.has(key));
      if (!missing.length || this.app.root.ariaBusy === "true") return;
      // What fails here fails again, with a message, if it is ever opened.
      const failed = await scenes.fetchSome(missing, 0.03).catch(() => true);
      if (failed) return;
    }
  }

  toggle(key: string): void {
    this.change(async () => {
      const opening = !this.open.has(key);
      this.openedForStep.clear(); // They are the user's now.
      if (opening)
        await this.scenes.fetch([key, ...[...this.open].filter((each) => each.startsWith(`${key}/`))]);
      else this.allOpen = false;
      const old = this.root && findGroup(this.root, key);
      this.setOpen(key, opening);
      this.rearrange(old ? [old] : []);
      const now = findGroup(this.root as Placed, key);
      if (now) await this.viewport.bringIntoView(now);
    });
  }

  expandAll(): void {
    this.change(async () => {
      this.allOpen = true;
      await this.openEverything(this.scenes);
      this.rearrange(this.viewport.moved ? this.anchors() : []);
    });
  }

  collapseAll(): void {
    this.change(() => {
      [this.open, this.allOpen] = [new Set(), false];
      this.placed.clear();
      this.rearrange([]);
    });
  }

  /** `wanted` is asked when the changes before this one are done. */
  turn(wanted = () => !this.viewport.sideways): void {
    this.change(() => {
      if (wanted() === this.viewport.sideways) return;
      this.app.sideways = this.viewport.sideways = !this.viewport.sideways;
      const { viewport } = this;
      const { zoom } = viewport;
      this.placed.clear();
      this.rearrange([]);
      const selected = this.selectedBox();
      if (selected) viewport.set(viewport.framing(selected, zoom, zoom));
    });
  }

  /** Show the whole graph, or one group. */
  fit(key = ""): void {
    this.change(async () => {
      const rect = this.root && (key ? findGroup(this.root, key) : { x: 0, y: 0, ...this.viewport.extent });
      if (rect) await this.viewport.fit(rect);
    });
  }

  toStart(): void {
    const { viewport, root } = this;
    if (!root) return;
    viewport.set((this.allOpen ? busyView : startView)(root, viewport));
    viewport.moved = this.allOpen; // The fullest view would be another in each step.
  }

  /** Resolves once the changes asked for so far are drawn. */
  drawn(): Promise<unknown> {
    return this.queue;
  }

  /** The steps that come while a command is under way leave the camera to whoever gave it. */
  keepingPlace<Result>(command: Promise<Result>): Promise<Result> {
    this.placeKeepers++;
    return command.finally(() => this.placeKeepers--);
  }

  /** Go to where the step opens, even if a node is selected. */
  showFirstChange(): void {
    this.change(async () => {
      const found = await this.firstChange(this.scenes);
      const first = found && (await this.uncover(this.scenes, found));
      if (first) this.rearrange(this.anchors(), first);
    });
  }

  private async isFollowing(scenes: Scenes): Promise<boolean> {
    const item = this.app.selection ? await this.itemOf(this.app.selection) : undefined;
    return item !== undefined && !!(await scenes.pathTo(item));
  }

  private async firstChange(scenes: Scenes): Promise<FirstChange | null> {
    const graphs = { ...scenes.graphs, after: Math.max(scenes.graphs.after, ~scenes.graphs.after) };
    return graphs.before === graphs.after ? null : this.app.ask("first_change", graphs);
  }

  /** Open the groups around it, in place of those opened for the step before. Gives its items. */
  private async uncover(scenes: Scenes, found: FirstChange): Promise<number[]> {
    const { nodes = [], values = [], mark, title } = found.row;
    const targets = nodes.length ? nodes.map((node) => ({ node })) : values.map((value) => ({ value }));
    const items = await this.itemsOf(targets);
    const around: string[] = [];
    for (const item of [...items, ...found.others]) around.push(...((await scenes.pathTo(item)) ?? []));
    if (!this.allOpen) for (const key of this.openedForStep) this.setOpen(key, false);
    this.openedForStep = new Set(around.filter((key) => !this.open.has(key)));
    for (const key of around) this.setOpen(key, true);
    if (mark === "conflict" && scenes === this.wantedScenes())
      spotlight(this.app, { nodes, values, label: title });
    return items;
  }

  private async itemsOf(targets: Target[]): Promise<number[]> {
    const found = await Promise.all(targets.slice(0, MOST_REVEALED).map((target) => this.itemOf(target)));
    return found.filter((item) => item !== undefined);
  }

  private reveal(targets: Target[]): void {
    this.change(async () => {
      const items = await this.itemsOf(targets);
      for (const item of items) await this.openAround(this.scenes, item);
      if (!this.placed.has("")) this.rearrange(this.anchors());
      const boxes = items.flatMap((item) => findItem(this.root as Placed, item) ?? []);
      this.shownItems = items;
      if (boxes.length) await this.viewport.reveal(boxes);
    });
  }

  private async itemOf(target: Target): Promise<number | undefined> {
    if ("node" in target) return target.node;
    for (const graph of [this.app.after, this.app.before]) {
      const found = await this.app.ask("value_details", { graph, ...target });
      if (found) return found.item ?? undefined;
    }
  }

  /** The box that the keyboard is on, or that shows the selection. */
  selectedBox(): PlacedBox | undefined {
    const { root, cursor } = this;
    const { selection, selectedNode } = this.app;
    if (!root) return;
    if (cursor) return findGroup(root, cursor);
    if (selectedNode !== undefined) return findItem(root, selectedNode);
    return root.boxes.find(
      ({ box }) => box.kind === "terminal" && sameTarget(itemTarget(box.item ?? 0), selection),
    );
  }

  private resized(widened: number): void {
    const lowered = Math.max(0, this.height - this.viewport.height);
    this.height = this.viewport.height;
    if (!this.viewport.moved && !this.app.selection) this.toStart();
    else this.viewport.pan(widened / 2, 0);
    // A panel that opens under the graph must not push out what it is about.
    const selected = lowered && this.selectedBox();
    const { area, zoom } = this.viewport;
    const wasInView = (box: PlacedBox) => overlaps(box, { ...area, h: area.h + lowered / zoom });
    const { root, shownItems } = this;
    const shown = root && lowered ? shownItems.flatMap((item) => findItem(root, item) ?? []) : [];
    if (selected && wasInView(selected)) this.viewport.bringIntoView(selected);
    else if (shown.some(wasInView)) this.viewport.jumpTo(shown);
    this.paint();
  }

  repaint(): void {
    this.repaintDue ||= requestAnimationFrame(() => this.paint());
  }

  get look(): Look {
    const { app, hovered } = this;
    if (app.lit !== (this.light?.lit ?? null)) this.light = app.lit && new Light(app.lit);
    const selectedValue = app.selectedValue === undefined ? [] : [app.selectedValue];
    return {
      colours: palette(app),
      mode: app.mode,
      sideways: this.viewport.sideways,
      dimShapes: this.dimShapes,
      light: this.light,
      heat: this.heat,
      variables: this.variables,
      selected: this.selectedBox()?.box ?? null,
      hovered: hovered.box ?? null,
      hotValues: [...selectedValue, ...(hovered.values?.slice(0, 20) ?? [])].filter((value) => value >= 0),
    };
  }

  private paint(): void {
    cancelAnimationFrame(this.repaintDue);
    this.repaintDue = 0;
    const { root, viewport } = this;
    if (!root) return;
    new Painter(viewport.context(), this.look, viewport, devicePixelRatio).paint(root, this.variableEnds);
    if (this.app.root.dataset.painted !== String(this.shownStep))
      this.app.root.dataset.painted = String(this.shownStep);
    for (const listener of this.afterPaint) listener();
  }
}
