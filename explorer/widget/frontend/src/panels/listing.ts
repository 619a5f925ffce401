/** A long list that can be filtered, and whose rows lead to the graph. Mirrors view/queries/listing.py. */

import type { App, Lit } from "../app";
import { type Child, fill, h } from "../dom";
import { count } from "../words";
import { arrowKeys, keepingFocus, scrollWithin, tail } from "./controls";

export interface Row {
  title: string;
  mark?: keyof typeof MARKS;
  tag?: string;
  name?: string;
  detail?: string;
  old?: string;
  new?: string;
  source?: string;
  code?: string;
  nodes?: number[];
  values?: number[];
}

export interface Listing {
  rows: Row[];
  total: number;
  /** Set if an exported page has only the start of the list. */
  cut?: [kept: number, total: number];
}

const MARKS = { added: "+", removed: "−", changed: "~", refined: "◆", conflict: "!" };
const PAGE = 100;
const FEW_ROWS = 8;
const LONGEST_LABEL = 60;

/** A light that goes out when another step is shown. */
export function spotlight(app: App, { label = "", ...lit }: Lit): void {
  const short = label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL)}…` : label;
  app.light({ ...lit, label: short, passing: true });
}

/** Light what a row is about, and move the camera there. */
export function visit(app: App, { title, nodes = [], values = [] }: Row): void {
  const targets = nodes.length
    ? nodes.map((node) => ({ node }))
    : values.slice(0, 1).map((value) => ({ value }));
  if (!targets.length) return;
  spotlight(app, { nodes, values, label: title });
  app.reveal(...targets);
}

/** Text such as "−3 +1" or "− Conv  + Gemm", each sign in its colour. */
export function signed(text: string): Child[] {
  return text.split(/(?<=^| )(?=[−+~])|(?=, | \()/).map((part) => {
    const tone = Object.entries(MARKS).find(([, sign]) => sign === part[0])?.[0];
    return tone ? h(`span.${tone}`, {}, part) : part;
  });
}

export function rowContent(row: Row): Child[] {
  const sign = row.mark && h(`i.${row.mark}`, {}, MARKS[row.mark]);
  return [
    h(
      "div",
      {},
      sign,
      h("b", {}, row.title),
      !row.source && row.name && tail(row.name),
      h("small", {}, row.tag),
    ),
    row.source
      ? h("div", {}, row.detail && h("small.ops", {}, signed(row.detail)), row.name && tail(row.name))
      : row.detail && h("small.detail", {}, row.detail),
    (row.old || row.new) &&
      h("small", {}, row.old && h("del", {}, row.old), row.new && h("ins", {}, row.new)),
    row.source && h("small.source", {}, row.source, row.code && h("pre", {}, row.code)),
  ];
}

export class List {
  private readonly rows = h("div.rows", { role: "listbox" });
  private readonly foot = h("p.muted");
  private readonly filter = h("input.filter", { type: "search", placeholder: "Filter", hidden: true });
  readonly bar = h("div.filters", {}, this.filter);
  readonly element = h("div", {}, this.bar, this.rows, this.foot);
  private shown: Row[] = [];
  private asked = ["", ""];
  private most = PAGE;
  private chosen = -1;

  /** `reload` is to call `load` again. */
  constructor(
    private readonly app: App,
    label: string,
    private readonly reload: () => void = () => {},
    private readonly choose = (row: Row) => visit(app, row),
  ) {
    this.rows.ariaLabel = label;
    this.filter.ariaLabel = `Filter ${label.toLowerCase()}`;
    this.filter.oninput = () => {
      [this.most, this.chosen] = [PAGE, -1];
      reload();
    };
    arrowKeys(this.rows);
  }

  /** Ask for the first rows that pass the filter, and show them. */
  async load<More>(method: string, params: object, empty: string, tag = ""): Promise<Listing & More> {
    const key = JSON.stringify([params, tag]);
    if (method !== this.asked[0]) this.filter.value = "";
    if (method !== this.asked[0] || key !== this.asked[1]) [this.most, this.chosen] = [PAGE, -1];
    this.asked = [method, key];
    const text = this.filter.value.trim();
    const answer = await this.app.ask<Listing & More>(method, {
      ...params,
      text,
      most: this.most,
      ...(tag && { tag }),
    });
    const { rows, total, cut } = answer;
    this.filter.hidden = !text && !tag && total <= FEW_ROWS;
    this.show(rows);
    const more = () => {
      this.most *= 3;
      this.reload();
    };
    keepingFocus(this.foot, () =>
      fill(
        this.foot,
        !total && (text || tag ? "Nothing matches." : empty),
        total > rows.length
          ? h("button.link", { onclick: more, "data-key": "more" }, `Show more of ${count(total)}`)
          : cut && ` This page has the first ${count(cut[0])} of ${count(cut[1])}.`,
      ),
    );
    return answer;
  }

  show(rows: Row[]): this {
    this.shown = rows;
    fill(this.foot);
    const elements = rows.map((row, at) =>
      h("button.row", { role: "option", "data-key": at, onclick: () => this.pick(at) }, rowContent(row)),
    );
    keepingFocus(this.rows, () => fill(this.rows, elements));
    this.mark();
    return this;
  }

  /** Choose the next row, or with -1 the one before. */
  move(by: number): void {
    const at = Math.max(0, Math.min(this.chosen + by, this.shown.length - 1));
    if (!this.shown.length) return;
    this.pick(at);
    scrollWithin(this.element.closest(".panel") as HTMLElement, this.rows.children[at]);
    if (at === this.most - 1) this.foot.querySelector("button")?.click();
  }

  private pick(at: number): void {
    this.chosen = at;
    this.mark();
    this.choose(this.shown[at]);
  }

  private mark(): void {
    for (const [at, row] of [...this.rows.children].entries()) {
      row.ariaSelected = String(at === this.chosen);
      (row as HTMLElement).tabIndex = at === Math.max(this.chosen, 0) ? 0 : -1;
    }
  }
}
