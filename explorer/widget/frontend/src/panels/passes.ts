/** The pass list: the steps made, and the passes still to run. */

import type { App, Panel } from "../app";
import { type Child, fill, h, iconButton } from "../dom";
import type { StepInfo } from "../messages";
import { count, duration } from "../words";
import { openChecks, VERDICT_MARKS, verdictOf } from "./checks";
import { followConfigs } from "./configs";
import { keepingFocus, scrollWithin } from "./controls";
import { type Row, signed, visit } from "./listing";
import { addPass, editPass } from "./pipeline";
import { copyable, popup } from "./popup";
import { showProgress } from "./progress";
import { upcomingRows } from "./upcoming";

async function nextRewrite(app: App): Promise<void> {
  const row = await app.command<Row | null>("step_rewrite");
  if (row) visit(app, row);
}

async function showPython(app: App): Promise<void> {
  const source = await app.busy(app.ask<string>("python_source"));
  if (source) popup(app, "These steps in Python", copyable(source, "steps.py"));
}

export const passes: Panel = {
  title: "Passes",
  side: "left",
  setup(app) {
    showProgress(app);
    followConfigs(app);
    const action = (label: string, key: string, run: () => void) => app.action({ label, keys: [key], run });
    action("Forward to a step that acts", "N", () => app.nextChange());
    action("Back to a step that acts", "P", () => app.previousChange());
    action("Hide or show idle passes", "h", () => app.emit("toggle idle"));
    if (!app.live) return;
    action("Next rewrite", "r", () => nextRewrite(app));
    action("Add a pass", "A", () => addPass(app));
    action("Verify", "v", () => openChecks(app));
    action("Show as Python", "y", () => showPython(app));
  },
  mount: (host, app) => new PassList(host, app),
};

class PassList {
  private hidesIdle = true;
  /** The runs of idle passes that the user has opened, each by the step before it. */
  private readonly opened = new Set<number>();
  private readonly toolsIdle = new Map<number, [name: string, seconds: number | null][]>();
  private own: string[] = [];
  private shownIndex = -1;
  private readonly bar = h("div.bar");
  private readonly list = h("div.steps");
  private readonly foot = h("div.foot");

  constructor(
    private readonly host: HTMLElement,
    private readonly app: App,
  ) {
    host.classList.add("passes");
    fill(host, this.bar, this.list, this.foot);
    this.list.onkeydown = (event) => this.arrows(event);
    let { branch } = app.history;
    app.on("history", () => {
      if (branch !== app.history.branch) for (const kept of [this.opened, this.toolsIdle]) kept.clear();
      branch = app.history.branch;
      this.draw();
    });
    app.on("frame", () => this.draw());
    app.on("toggle idle", () => {
      this.hidesIdle = !this.hidesIdle;
      this.opened.clear();
      this.draw();
    });
    app.on("own passes", (names) => {
      this.own = names;
      this.draw();
    });
    app.on("progress", (progress) => {
      const rows = [...this.list.querySelectorAll(".upcoming")];
      const finished = progress ? rows.length - progress.upcoming : 0;
      for (const [at, row] of rows.entries()) row.classList.toggle("ran", at < finished);
    });
    // Without an answer the list only lacks the user's own passes.
    if (app.live) app.settled().then(() => app.ask("follow_own_passes").catch(() => {}));
    this.draw();
  }

  private draw(): void {
    const { app } = this;
    const { index } = app.history;
    const own = this.own.map((name) =>
      h(
        "button.pass.own",
        { onclick: () => editPass(app, { name }), "data-key": `own ${name}`, title: name },
        h("i", {}, "+"),
        h("b", {}, name),
      ),
    );
    const verdict = verdictOf(app.history);
    const link = (label: string, key: string, onclick: () => void, content: Child) =>
      h("button", { "aria-label": label, title: `${label} (${key})`, "data-key": key, onclick }, content);
    keepingFocus(this.host, () => {
      fill(this.bar, this.tools());
      fill(
        this.list,
        this.stepRows(),
        app.live && upcomingRows(app),
        own.length > 0 && [h("h4", {}, "Your passes"), ...own],
      );
      fill(
        this.foot,
        app.live && link("Add a pass", "A", () => addPass(app), "+ Add"),
        (app.live || verdict) && link("Verify", "v", () => openChecks(app), verdict ?? "Verify"),
      );
    });
    if (index !== this.shownIndex) {
      const current = this.list.querySelector('[aria-current="true"]');
      for (const row of [current?.nextElementSibling ?? null, current]) scrollWithin(this.list, row);
    }
    this.shownIndex = index;
  }

  private tools(): Child[] {
    const { app } = this;
    const { branches, branch } = app.history;
    const tool = (label: string, key: string, path: string, run: () => void) => {
      const button = iconButton(label, path, run);
      button.title = `${label} (${key})`;
      button.dataset.key = key;
      return button;
    };
    const hide = tool("Hide idle passes", "h", "M2 3h12L9.5 8.5V13l-3-1.5v-3z", () =>
      app.emit("toggle idle"),
    );
    hide.ariaPressed = String(this.hidesIdle);
    const onchange = () => app.command("switch_branch", { branch: chooser.selectedIndex });
    const chooser = h(
      "select",
      { "aria-label": "Branch", "data-key": "branch", onchange },
      branches.map((name, at) => h("option", { selected: at === branch }, `Branch ${at + 1}: ${name}`)),
    );
    return [
      h("h4", {}, "Passes"),
      app.live &&
        tool("Next rewrite", "r", "M2 9a5.5 5.5 0 0 1 11-1.5M13.5 4v3.7H9.8M8 12.5v.1", () =>
          nextRewrite(app),
        ),
      hide,
      app.live &&
        tool("Show as Python", "y", "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5", () => showPython(app)),
      app.live && branches.length > 1 && chooser,
    ];
  }

  private stepRows(): Child[] {
    const { steps, index, idle } = this.app.history;
    // A trace has a step that changes nothing only where its tool ends a stage, and that is no idle pass.
    const quiet = (step: StepInfo | undefined, at: number) =>
      step?.idle && step.summary === "no change" && at !== index && step.verdict !== "different" && !idle[at];
    const rows: Child[] = [];
    for (let at = 0; at < steps.length; at++) {
      const start = at;
      rows.push(this.stepRow(at));
      const traced = idle[at];
      if (traced?.[0]) rows.push(...this.tracedIdle(at, ...traced));
      while (this.hidesIdle && quiet(steps[at + 1], at + 1)) at++;
      const run = steps.slice(start + 1, at + 1);
      if (run.length) {
        rows.push(this.fold(start, run.length, "", run.map(({ name }) => name).join("\n")));
        if (this.opened.has(start)) rows.push(...run.map((_, offset) => this.stepRow(start + 1 + offset)));
      }
    }
    return rows;
  }

  private fold(after: number, size: number, time: string, title?: string): HTMLElement {
    const onclick = () => {
      if (!this.opened.delete(after)) this.opened.add(after);
      this.draw();
    };
    return h(
      "button.fold",
      { onclick, title, "aria-expanded": this.opened.has(after), "data-key": `fold ${after}` },
      h("span", {}, `${count(size)} idle`),
      time,
    );
  }

  /** Another tool's idle passes are no steps, and there can be hundreds: they are fetched when shown. */
  private tracedIdle(step: number, size: number, seconds: number | null): Child[] {
    const isOpen = !this.hidesIdle || this.opened.has(step);
    if (isOpen && !this.toolsIdle.has(step)) {
      this.toolsIdle.set(step, []);
      this.app.busy(this.app.ask<[]>("idle_passes", { step })).then((runs) => {
        this.toolsIdle.set(step, runs ?? []);
        this.draw();
      });
    }
    const rows = (isOpen ? (this.toolsIdle.get(step) ?? []) : []).map(([name, time]) =>
      h("div.pass.idle", { title: name }, h("i"), h("b", {}, name), h("small.end", {}, duration(time))),
    );
    return [this.hidesIdle && this.fold(step, size, duration(seconds)), ...rows];
  }

  private stepRow(at: number): HTMLElement {
    const { app } = this;
    const { steps, index } = app.history;
    const { name, summary, seconds, idle, verdict, reason, note, options } = steps[at];
    const onclick = ({ shiftKey }: MouseEvent) => {
      if (!shiftKey || !app.live) return app.goto(at);
      app.compare(at);
      app.emit("panel", "Changes");
    };
    const title = [
      `${at}. ${name}${options ? `(${options})` : ""}`,
      summary,
      note,
      verdict && `${verdict}: ${reason}`,
    ];
    const row = h(
      "button.pass",
      {
        "aria-current": at === index,
        "data-key": `step ${at}`,
        title: title.filter(Boolean).join("\n"),
        onclick,
      },
      h("i"),
      h("b", {}, name),
      verdict && at
        ? h(`span.end.${verdict}`, { role: "img", "aria-label": verdict }, VERDICT_MARKS[verdict])
        : !idle && h("small.end.time", {}, duration(seconds)),
      (summary !== "no change" || at === index) && h("small.line", {}, idle ? summary : signed(summary)),
      (note || options) && h("small.line", {}, note ?? options),
    );
    row.classList.toggle("idle", !!idle);
    row.classList.toggle("undone", at > index);
    row.classList.toggle("base", at === app.base && at !== index);
    return row;
  }

  private arrows(event: KeyboardEvent): void {
    if (event.altKey || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
    event.preventDefault();
    const stops = [...this.list.querySelectorAll<HTMLElement>("button:not([role])")];
    const target = event.target as HTMLElement;
    const from = stops.indexOf((target.role ? target.nextSibling : target) as HTMLElement);
    stops[from + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }
}
