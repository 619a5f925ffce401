/** The Shapes panel. Mirrors panels/shapes.py. */

import type { App, Panel } from "../app";
import { type Child, count, fill, h, plural } from "../dom";
import type { NodeDetails } from "./inspector";
import { List, type Row, segments, tail, visit } from "./listing";
import { submitOnEnter } from "./popup";
import { keepingFocus, whenShown } from "./refresh";
import css from "./shapes.css";
import { type Dims, drawChain, type Link, lightChain } from "./why";

interface Summary {
  /** The step has not been inferred, so the kernel did that on the side. */
  is_aside: boolean;
  resolved: [resolved: number, total: number];
  conflicts: number;
  inputs: { name: string; declared: string; now: string }[];
}

type Tab = "conflicts" | "origins" | "types" | "why" | "inputs";

const STATUSES = ["", "new", "refined", "changed", "same", "unknown", "conflict"];

const panels = new WeakMap<App, ShapesPanel>();

export const shapes: Panel = {
  title: "Shapes",
  side: "right",
  css,
  mount: (host, app) => panels.set(app, new ShapesPanel(host, app)),
};

class ShapesPanel {
  private tab: Tab = "conflicts";
  private summary: [graph: number, Summary | null] | undefined;
  /** What the user chose among the selected node's outputs, and of that value's axes. */
  private value: number | undefined;
  private axis: number | undefined;
  private explained = "";
  private formFor: number | undefined;
  private readonly head = h("div");
  private readonly why = h("div");
  private readonly form = h("form", { onkeydown: submitOnEnter });
  private readonly status: HTMLSelectElement;
  private readonly list: List;
  private readonly update: () => void;

  constructor(
    private readonly host: HTMLElement,
    private readonly app: App,
  ) {
    this.update = whenShown(app, host, () => this.load());
    this.list = new List(app, "Shapes", this.update, (row) => this.choose(row));
    this.status = h(
      "select",
      { "aria-label": "Status", onchange: this.update },
      STATUSES.map((value) => h("option", { value }, value || "all")),
    );
    this.list.bar.append(this.status);
    host.classList.add("shapes");
    fill(host, this.head, this.list.element, this.why, this.form);
    app.on("frame", () => this.showTab(this.tab));
    app.on("select", () => {
      this.value = this.axis = undefined;
      if (this.tab === "why") this.update();
    });
  }

  showTab(tab: Tab): void {
    [this.tab, this.explained] = [tab, ""];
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
      if (tab === "why") await this.explain(graph);
      if (tab === "inputs" && this.formFor !== graph) this.drawForm(graph, summary);
    }
    list.element.hidden = !summary || tab === "why" || tab === "inputs";
    this.status.hidden = tab !== "types";
    this.why.hidden = !summary || tab !== "why";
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

  private async explain(graph: number): Promise<void> {
    const { app } = this;
    const { selection } = app;
    const node =
      selection &&
      "node" in selection &&
      (await app.ask<NodeDetails | null>("node_details", { graph, ...selection }));
    const ports = node ? (node.outputs.length ? node.outputs : node.inputs) : [];
    const value = this.value ?? (selection && "value" in selection ? selection.value : ports[0]?.value);
    const found = value !== undefined && (await app.ask<Dims | null>("value_dims", { graph, value }));
    if (!found) {
      this.explained = "";
      return fill(
        this.why,
        h("p.muted", {}, "Select a node or an edge, to see where each of its sizes comes from."),
      );
    }
    const { name, dims } = found;
    const axis = this.axis !== undefined && this.axis < (dims?.length ?? 0) ? this.axis : found.axis;
    const asked = JSON.stringify([graph, value, axis]);
    if (asked === this.explained) return;
    const links = dims?.length === 0 ? [] : await app.ask<Link[]>("why_shape", { graph, value, axis });
    this.explained = asked;
    const title = dims
      ? axis === null
        ? "It is a scalar"
        : `Axis ${axis} is ${dims[axis]}`
      : "The rank is unknown";
    if (links.length) lightChain(app, links, title);
    const pick = (value: number, axis?: number) => {
      [this.value, this.axis] = [value, axis];
      this.update();
    };
    const outputs = h(
      "select.filter",
      {
        "aria-label": "Output",
        "data-key": "output",
        onchange: () => pick(ports[outputs.selectedIndex].value),
      },
      ports.map((port) => h("option", { selected: port.value === value }, port.name)),
    );
    const buttons = (dims ?? []).map((dim, at) =>
      h(
        "button",
        {
          onclick: () => pick(value, at),
          "aria-pressed": at === axis,
          title: `axis ${at}`,
          "data-key": `axis ${at}`,
        },
        dim,
      ),
    );
    keepingFocus(this.why, () =>
      fill(
        this.why,
        ports.length > 1 ? outputs : h("p", {}, tail(name)),
        buttons.length
          ? h("div.buttons.dims", { role: "group", "aria-label": "Dims" }, buttons)
          : h("p", {}, title),
        drawChain(app, links),
      ),
    );
  }

  private drawForm(graph: number, { inputs }: Summary): void {
    const { app } = this;
    this.formFor = graph;
    const fields = inputs.map(({ name, declared, now }) =>
      h("input.filter", {
        value: now,
        placeholder: declared || "unknown rank",
        readOnly: !app.live,
        spellcheck: false,
        "aria-label": `Shape of ${name}`,
        "data-key": name,
      }),
    );
    this.form.onsubmit = (event) => {
      event.preventDefault();
      const edited = inputs.flatMap(({ name, now }, at) =>
        fields[at].value === now ? [] : [[name, fields[at].value]],
      );
      if (edited.length) app.command("what_if", { inputs: Object.fromEntries(edited) });
    };
    const help =
      "Sizes, names, ranges such as 1..8, or ?. A size given to a name holds for every input. Empty goes back to the file's.";
    keepingFocus(this.form, () =>
      fill(
        this.form,
        inputs.map(({ name }, at) => h("label", {}, tail(name), fields[at])),
        !inputs.length && h("p.muted", {}, "The model has no inputs."),
        app.live &&
          inputs.length > 0 && [
            h("div.buttons", {}, h("button.primary", { "data-key": "apply" }, "Infer with these shapes")),
            h("small", {}, help),
          ],
      ),
    );
  }
}

export function whyLink(app: App): HTMLElement {
  const onclick = () => {
    app.emit("panel", "Shapes");
    panels.get(app)?.showTab("why");
  };
  return h("p", {}, h("button.link", { onclick }, "Why this shape? ›"));
}
