/** "Why this shape?": the chain that made one dim of a value. Mirrors shapes/why.py. */

import type { App } from "../app";
import { type Child, fill, h } from "../dom";
import { count } from "../words";
import { keepingFocus, tail } from "./controls";
import { nodeDetails, type Port } from "./details";
import { spotlight } from "./listing";

export interface Link {
  value: number;
  node: number | null;
  text: string;
  is_key: boolean;
}

interface Dims {
  name: string;
  dims: string[] | null;
  /** The axis that most needs explaining. */
  axis: number | null;
}

const MOST_LINKS = 200;

export function whyLink(app: App): HTMLElement {
  const onclick = () => {
    app.emit("panel", "Shapes");
    app.emit("why");
  };
  return h("p", {}, h("button.link", { onclick }, "Why this shape? ›"));
}

export class Why {
  readonly element = h("div");
  /** What the user chose among the selected node's outputs, and of that value's axes. */
  private chosen: { value?: number; axis?: number } = {};
  /** The question whose answer is on screen. */
  private explained = "";

  /** `reload` is to call `explain` again. */
  constructor(
    private readonly app: App,
    private readonly reload: () => void,
  ) {
    app.on("select", () => {
      this.chosen = {};
    });
  }

  /** The next chain is to be drawn and lit, even if it is the same. */
  forget(): void {
    this.explained = "";
  }

  async explain(graph: number): Promise<void> {
    const { app, chosen, element } = this;
    const node = app.selectedNode !== undefined && (await nodeDetails(app, app.selectedNode));
    const ports = node ? (node.outputs.length ? node.outputs : node.inputs) : [];
    const value = chosen.value ?? app.selectedValue ?? ports[0]?.value;
    const found = value !== undefined && (await app.ask<Dims | null>("value_dims", { graph, value }));
    if (!found) {
      this.forget();
      return fill(
        element,
        h("p.muted", {}, "Select a node or an edge, to see where each of its sizes comes from."),
      );
    }
    const { name, dims } = found;
    const axis = chosen.axis !== undefined && chosen.axis < (dims?.length ?? 0) ? chosen.axis : found.axis;
    const asked = JSON.stringify([graph, value, axis]);
    if (asked === this.explained) return;
    const links = dims?.length === 0 ? [] : await app.ask<Link[]>("why_shape", { graph, value, axis });
    this.explained = asked;
    const label = !dims
      ? "The rank is unknown"
      : axis === null
        ? "It is a scalar"
        : `Axis ${axis} is ${dims[axis]}`;
    const nodes = links.flatMap(({ node }) => node ?? []);
    if (links.length) spotlight(app, { nodes, values: links.map(({ value }) => value), dim: true, label });
    keepingFocus(element, () =>
      fill(
        element,
        ports.length > 1 ? this.outputChooser(ports, value) : h("p", {}, tail(name)),
        dims?.length ? this.dimButtons(dims, value, axis) : h("p", {}, label),
        drawChain(app, links),
      ),
    );
  }

  private choose(value: number, axis?: number): void {
    this.chosen = { value, axis };
    this.reload();
  }

  private outputChooser(ports: Port[], value: number): HTMLElement {
    const onchange = () => this.choose(ports[select.selectedIndex].value);
    const select = h(
      "select.filter",
      { "aria-label": "Output", "data-key": "output", onchange },
      ports.map((port) => h("option", { selected: port.value === value }, port.name)),
    );
    return select;
  }

  private dimButtons(dims: string[], value: number, axis: number | null): HTMLElement {
    const button = (dim: string, at: number) => {
      const [title, onclick] = [`axis ${at}`, () => this.choose(value, at)];
      return h("button", { onclick, "aria-pressed": at === axis, title, "data-key": title }, dim);
    };
    return h("div.buttons.dims", { role: "group", "aria-label": "Dims" }, dims.map(button));
  }
}

/** Runs of links that only pass the size on are folded. */
function drawChain(app: App, links: Link[]): HTMLElement {
  const row = ({ node, value, text, is_key }: Link) => {
    const onclick = () => app.reveal(node === null ? { value } : { node });
    const [, who = "", name = "", what = text] =
      text.match(/^([^']*) '(.*?)': ((?:axis|element|the) .*)$/s) ?? [];
    return h(
      is_key ? "button.row.key" : "button.row",
      { onclick, title: text },
      who && h("div", {}, h("b", {}, who), tail(name)),
      h("small", {}, what),
    );
  };
  const rows: Child[] = [];
  let passed: Link[] = [];
  for (const link of links) {
    if (!link.is_key && link !== links.at(-1)) {
      passed.push(link);
      continue;
    }
    const run = passed;
    const folded = h("details", {}, h("summary", {}, `passed on through ${count(run.length)} tensors`));
    folded.addEventListener("toggle", () => folded.append(...run.map(row)), { once: true });
    rows.push(...(run.length < 3 ? run.map(row) : [folded]), row(link));
    passed = [];
  }
  const [first, rest] = [rows.slice(0, MOST_LINKS), rows.slice(MOST_LINKS)];
  const more = rest.length > 0 && h("details", {}, h("summary", {}, `${count(rest.length)} more`), rest);
  return h("div.chain", {}, first, more);
}
