/** The Shapes panel. Mirrors panels/shapes.py. */

import type { App, Panel } from "../app";
import { type Child, fill, h } from "../dom";
import { count, plural } from "../words";
import { keepingFocus, segments } from "./controls";
import { List, type Row, visit } from "./listing";
import { submitOnEnter } from "./popup";
import { whenShown } from "./refresh";
import { drawInputs, type Input } from "./what-if";
import { Why } from "./why";

interface Summary {
  /** The step has not been inferred, so the kernel did that on the side. */
  is_aside: boolean;
  resolved: [resolved: number, total: number];
  conflicts: number;
  inputs: Input[];
}

type Tab = "conflicts" | "origins" | "types" | "why" | "inputs";

const STATUSES = ["", "new", "refined", "changed", "same", "unknown", "conflict"];

export const shapes: Panel = {
  title: "Shapes",
  side: "right",
  mount: (host, app) => new ShapesPanel(host, app),
};

class ShapesPanel {
  private tab: Tab = "conflicts";
  private summary: [graph: number, Summary | null] | undefined;
  private formFor: number | undefined;
  private readonly head = h("div");
  private readonly why: Why;
  private readonly form = h("form", { onkeydown: submitOnEnter });
  private readonly status: HTMLSelectElement;
  private readonly list: List;
  private readonly update: () => void;

  constructor(
    private readonly host: HTMLElement,
    private readonly app: App,
  ) {
    this.update = whenShown(app, host, () => this.load());
    this.why = new Why(app, this.update);
    this.list = new List(app, "Shapes", this.update, (row) => this.choose(row));
    this.status = h(
      "select",
      { "aria-label": "Status", onchange: this.update },
      STATUSES.map((value) => h("option", { value }, value || "all")),
    );
    this.list.bar.append(this.status);
    host.classList.add("shapes");
    fill(host, this.head, this.list.element, this.why.element, this.form);
    app.on("frame", () => this.showTab(this.tab));
    app.on("select", () => this.tab === "why" && this.update());
    app.on("why", () => this.showTab("why"));
  }

  private showTab(tab: Tab): void {
    this.tab = tab;
    this.why.forget();
    this.update();
  }

  private choose(row: Row): void {
    const [value] = row.values ?? [];
    visit(this.app, row);
    if (value !== undefined) this.app.select({ value });
    else if (row.nodes?.length) this.app.select({ node: row.nodes[0] });
  }

  private async load(): Promise<void> {
    const { app, list } = this;
    const graph = app.step.graph;
    if (this.summary?.[0] !== graph) this.summary = [graph, await app.ask("shape_summary", { graph })];
    const summary = this.summary[1];
    const tab = this.tab === "conflicts" && !summary?.conflicts ? "origins" : this.tab;
    if (summary) {
      if (tab === "conflicts") await list.load("conflict_list", { graph }, "");
      if (tab === "origins") await list.load("origin_list", { graph }, "Every size is a number.");
      if (tab === "types") await list.load("type_list", { graph }, "No values.", this.status.value);
      if (tab === "why") await this.why.explain(graph);
      if (tab === "inputs" && this.formFor !== graph) {
        this.formFor = graph;
        drawInputs(app, this.form, summary.inputs);
      }
    }
    list.element.hidden = !summary || tab === "why" || tab === "inputs";
    this.status.hidden = tab !== "types";
    this.why.element.hidden = !summary || tab !== "why";
    this.form.hidden = !summary || tab !== "inputs";
    const absent = h("p.muted", {}, "Shapes had not been inferred at this step when the page was made.");
    keepingFocus(this.host, () => fill(this.head, summary ? this.heading(summary, tab) : absent));
  }

  private heading({ is_aside, resolved: [resolved, total], conflicts }: Summary, tab: Tab): Child[] {
    const { app } = this;
    const share = total ? Math.floor((1000 * resolved) / total) / 10 : 100;
    const title = "Tensors whose every dim is a number or an expression of the inputs' symbols";
    const infer = () => app.command("what_if", { inputs: {} });
    const tabs: [Tab, string?][] = [
      ["origins"],
      ["types"],
      ["why"],
      ["inputs", app.live ? "what if" : "inputs"],
    ];
    return [
      h(
        "h3",
        { title },
        `${share}% resolved`,
        h("small", {}, `${count(resolved)} of ${plural(total, "tensor")}`),
      ),
      is_aside &&
        h(
          "p.muted",
          {},
          "The graph still shows stored shapes. ",
          h("button.link", { onclick: infer }, "Infer as a step"),
        ),
      conflicts > 0 &&
        h(
          "button.conflicts",
          {
            onclick: () => this.showTab("conflicts"),
            "aria-pressed": tab === "conflicts",
            "data-key": "conflicts",
          },
          plural(conflicts, "conflict"),
        ),
      segments(tabs, tab, (key) => this.showTab(key)),
    ];
  }
}
