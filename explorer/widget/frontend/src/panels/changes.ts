/** The Changes panel: what a step did and why, or how two steps differ. Mirrors panels/changes.py. */

import type { App, NamedGraph, Panel } from "../app";
import { type Child, count, fill, h, section } from "../dom";
import css from "./changes.css";
import { VERDICT_MARKS } from "./checks";
import { nextMatches } from "./configs";
import { List, type Row, rowContent, segments, signed, visit } from "./listing";
import { duration } from "./passes";
import { keepingFocus, whenShown } from "./refresh";

interface Facts {
  doc: string | null;
  rewrites: number;
  declined: number;
}

interface NodeEvent {
  step: number;
  verb: string;
  row: Row | null;
}

type Tab = "rewrites" | "differences" | "declined" | "errors";

const panels = new WeakMap<App, ChangesPanel>();

export const changes: Panel = {
  title: "Changes",
  side: "right",
  css,
  setup(app) {
    const open = () => {
      app.emit("panel", "Changes");
      return panels.get(app) as ChangesPanel;
    };
    app.action({ label: "Next change", keys: ["j"], run: () => open().move(1) });
    app.action({ label: "Previous change", keys: ["k"], run: () => open().move(-1) });
    const showErrors = () => open().showTab("errors");
    let measured: number | null = null;
    const follow = () => {
      const { errors } = app.history;
      if (errors !== measured && errors === app.step.graph) showErrors();
      measured = errors;
    };
    app.on("history", follow);
    app.onKernel("errors", showErrors);
    app.settled().then(follow);
  },
  mount: (host, app) => panels.set(app, new ChangesPanel(host, app)),
};

class ChangesPanel {
  private tab: Tab = "rewrites";
  /** An exported page has no picture of any two steps, so there only the list follows this choice. */
  private listedBase: number | null = null;
  private wantedMove = 0;
  private wantsOverlay = false;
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
  }

  /** It waits for the list, which may not be there yet. */
  move(by: number): void {
    this.wantedMove += by;
    this.update();
  }

  showTab(tab: Tab): void {
    [this.tab, this.wantsOverlay] = [tab, tab === "errors"];
    this.update();
  }

  private async load(): Promise<void> {
    const { app } = this;
    const { steps, index, errors, branches } = app.history;
    const step = steps[index];
    const chosen = this.listedBase ?? app.base;
    const base = chosen === index || chosen === index - 1 ? null : chosen;
    const before =
      typeof base === "object" && base ? base.graph : steps[base ?? Math.max(index - 1, 0)].graph;
    const [facts, others, matches] = await Promise.all([
      app.ask<Facts>("step_facts", { step: index }),
      app.live && branches.length > 1 ? app.ask<NamedGraph[]>("branch_steps") : [],
      nextMatches(app),
    ]);
    const offered: [Tab, string | false][] = [
      [
        "rewrites",
        base === null &&
          facts.rewrites > 0 &&
          `${count(facts.rewrites)} rewrite${facts.rewrites > 1 ? "s" : ""}`,
      ],
      ["differences", before !== step.graph && "diff"],
      ["declined", base === null && facts.declined > 0 && `${count(facts.declined)} declined`],
      ["errors", errors === step.graph && "errors"],
    ];
    const tabs = offered.filter((each): each is [Tab, string] => !!each[1]);
    const tab = (tabs.find(([key]) => key === this.tab) ?? tabs[0])?.[0];
    const requests: Record<Tab, [method: string, params: object]> = {
      rewrites: ["rewrite_list", { step: index }],
      differences: ["difference_list", { before, after: step.graph }],
      declined: ["declined_list", { step: index }],
      errors: ["jump_list", {}],
    };
    const empty = tab === "differences" ? "No difference." : "";
    const listed = tab && (await this.list.load<{ summary?: string }>(...requests[tab], empty));
    this.list.element.hidden = !tab;
    if (tab === "errors" && this.wantsOverlay) {
      this.wantsOverlay = false;
      app.emit("kernel overlay" as never, await app.ask<never>("error_overlay"));
    }
    const total = before === step.graph ? "no change" : tab === "differences" && listed?.summary;
    const compared = base !== null && total && h("p", {}, signed(total));
    keepingFocus(this.host, () =>
      fill(
        this.head,
        h(
          "h3",
          {},
          step.name,
          h("small", {}, [`step ${index}`, duration(step.seconds)].filter(Boolean).join(" · ")),
        ),
        base === null && this.about(facts),
        (steps.length > 1 || others.length > 0) && this.chooser(base, others),
        compared,
        section("The next pass matches", [
          matches.length > 0 && new List(app, "Matches").show(matches).element,
        ]),
        tabs.length > 1
          ? segments(tabs, tab, (key) => this.showTab(key))
          : tab === "declined" && h("h4", {}, tabs[0][1]),
        tab === "errors" && h("p.muted", {}, listed?.summary),
      ),
    );
    if (this.wantedMove && tab) this.list.move(this.wantedMove);
    this.wantedMove = 0;
  }

  private about({ doc }: Facts): Child[] {
    const { app } = this;
    const { steps, index } = app.history;
    const { summary, idle, options, note, verdict, reason } = steps[index];
    return [
      h("p", {}, idle ? summary : signed(summary)),
      doc && h("p.muted", {}, doc),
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

/** Which passes made, changed and removed a node. */
export async function nodeHistory(app: App, node: number): Promise<Child> {
  const events = await app.ask<NodeEvent[]>("node_events", { node }).catch(() => []);
  const rows = events.flatMap(({ step, verb, row }) => {
    const name = app.history.steps[step]?.name;
    const onclick = () => app.goto(step).then(() => app.reveal({ node }));
    const heading = `${verb === "added" ? "made" : verb} by ${name}`;
    const content = row && rowContent({ ...row, name: undefined, code: undefined });
    return name
      ? h("div.event", {}, h("button.link", { onclick }, heading), content && h("div.row", {}, content))
      : [];
  });
  return h("div", {}, section("History", rows));
}
