/** The Changes panel: what a step did and why, or how two steps differ. Mirrors panels/changes.py. */

import type { App, Panel } from "../app";
import { type Child, fill, h, section } from "../dom";
import type { NamedGraph } from "../messages";
import { count, duration, plural, prose } from "../words";
import { VERDICT_MARKS } from "./checks";
import { nextMatches } from "./configs";
import { keepingFocus, segments } from "./controls";
import { List, signed, visit } from "./listing";
import { whenShown } from "./refresh";

interface Facts {
  doc: string | null;
  rewrites: number;
  declined: number;
}

type Tab = "rewrites" | "differences" | "declined" | "errors";
type Listed = [tab: Tab, label: string, method: string, params: object];

export const changes: Panel = {
  title: "Changes",
  side: "right",
  setup(app) {
    const walk = (by: number) => {
      app.emit("panel", "Changes");
      app.emit("walk changes", by);
    };
    app.action({ label: "Next change", keys: ["j"], run: () => walk(1) });
    app.action({ label: "Previous change", keys: ["k"], run: () => walk(-1) });
    let shown: number | undefined;
    const showNewErrors = () => {
      const errors = app.step.measurements?.at(-1);
      if (!errors || errors.id === shown) return;
      shown = errors.id;
      app.emit("panel", "Changes");
      app.emit("measurement", "errors");
    };
    app.on("history", showNewErrors);
    app.settled().then(showNewErrors);
  },
  mount: (host, app) => new ChangesPanel(host, app),
};

class ChangesPanel {
  private tab: Tab = "rewrites";
  /** An exported page has no picture of any two steps, so there only the list follows this choice. */
  private listedBase: number | null = null;
  /** Rows to move on by, once the list is there. */
  private wantedMove = 0;
  private readonly head = h("div");
  private readonly list: List;
  private readonly update: () => void;

  constructor(
    private readonly host: HTMLElement,
    private readonly app: App,
  ) {
    this.update = whenShown(app, host, () => this.load());
    this.list = new List(app, "Changes", this.update, (row) => {
      visit(app, row);
      if (row.nodes?.length) app.select({ node: row.nodes[0] });
    });
    host.classList.add("changes");
    fill(host, this.head, this.list.element);
    app.on("history", this.update);
    app.on("frame", () => {
      this.listedBase = null;
      this.update();
    });
    app.on("measurement", () => this.showTab("errors"));
    app.on("walk changes", (by) => {
      this.wantedMove += by;
      this.update();
    });
  }

  private showTab(tab: Tab): void {
    this.tab = tab;
    this.update();
  }

  /** What the step is compared with; null for the one before it. */
  private get base(): App["base"] {
    const { index } = this.app.history;
    const chosen = this.listedBase ?? this.app.base;
    return chosen === index || chosen === index - 1 ? null : chosen;
  }

  /** The lists that have something to show. */
  private tabs(facts: Facts, base: App["base"]): Listed[] {
    const { steps, index } = this.app.history;
    const after = steps[index].graph;
    const before = this.app.graphOf(base);
    const [rewrites, declined] = base === null ? [facts.rewrites, facts.declined] : [0, 0];
    const all: (Listed | false)[] = [
      rewrites > 0 && ["rewrites", plural(rewrites, "rewrite"), "rewrite_list", { step: index }],
      before !== after && ["differences", "diff", "difference_list", { before, after }],
      declined > 0 && ["declined", `${count(declined)} declined`, "declined_list", { step: index }],
      !!steps[index].measurements?.length && [
        "errors",
        "errors",
        "measurement_list",
        { step: index, kind: "errors" },
      ],
    ];
    return all.filter((each) => !!each);
  }

  private async load(): Promise<void> {
    const { app, list } = this;
    const { history } = app;
    const [facts, others, matches] = await Promise.all([
      app.ask<Facts>("step_facts", { step: history.index }),
      app.live && history.branches.length > 1 ? app.ask<NamedGraph[]>("branch_steps") : [],
      nextMatches(app),
    ]);
    if (history !== app.history) return; // Another load follows.
    const { base } = this;
    const tabs = this.tabs(facts, base);
    const [tab, label, method, params] = tabs.find(([key]) => key === this.tab) ?? tabs[0] ?? [];
    const empty = tab === "differences" ? "No difference." : "";
    const summary = tab && (await list.load<{ summary?: string }>(method, params, empty)).summary;
    if (history !== app.history) return;
    list.element.hidden = !tab;
    const { name, seconds, graph } = app.step;
    const total = app.graphOf(base) === graph ? "no change" : tab === "differences" && summary;
    keepingFocus(this.host, () =>
      fill(
        this.head,
        h(
          "h3",
          {},
          name,
          h("small", {}, [`step ${history.index}`, duration(seconds)].filter(Boolean).join(" · ")),
        ),
        base === null && this.about(facts),
        (history.steps.length > 1 || others.length > 0) && this.chooser(base, others),
        base !== null && total && h("p", {}, signed(total)),
        section("The next pass matches", [
          matches.length > 0 && new List(app, "Matches").show(matches).element,
        ]),
        tabs.length > 1
          ? segments(tabs, tab, (key) =>
              key === "errors" ? app.emit("measurement", "errors") : this.showTab(key),
            )
          : tab === "declined" && h("h4", {}, label),
        tab === "errors" && h("p.muted", {}, summary),
      ),
    );
    if (this.wantedMove && tab) list.move(this.wantedMove);
    this.wantedMove = 0;
  }

  private about({ doc }: Facts): Child[] {
    const { app } = this;
    const { steps, index } = app.history;
    const { summary, idle, options, note, verdict, reason } = steps[index];
    return [
      h("p", {}, idle ? summary : signed(summary)),
      doc && h("p.muted", {}, prose(doc)),
      !index && steps.length === 1 && h("p.muted", {}, "Step to a pass to see what it changes, and why."),
      options && h("p", {}, options),
      note && h("p", {}, note),
      verdict &&
        index > 0 &&
        h(
          verdict === "different" ? "p.problem" : "p.muted",
          {},
          h(`b.${verdict}`, {}, `${VERDICT_MARKS[verdict]} ${verdict} `),
          reason,
        ),
    ];
  }

  private chooser(base: App["base"], others: NamedGraph[]): HTMLElement {
    const { app } = this;
    const { steps, index } = app.history;
    const own = [...steps.keys()].filter((at) => at !== index && at !== index - 1);
    const choices = [null, ...own, ...others];
    const label = (choice: App["base"]) =>
      typeof choice === "number"
        ? `step ${choice}: ${steps[choice].name}`
        : (choice?.label ?? (index ? "the step before" : "nothing"));
    const onchange = () => {
      const choice = choices[select.selectedIndex];
      if (app.live) return app.compare(choice);
      this.listedBase = choice as number | null;
      this.update();
    };
    const select = h(
      "select",
      { "aria-label": "Compare with", "data-key": "base", onchange },
      choices.map((choice) => h("option", { selected: label(choice) === label(base) }, label(choice))),
    );
    return h("label.against", {}, h("span.muted", {}, "Compare with"), select);
  }
}
