/** The State panel's list of variables. */

import { fill, h } from "../dom";
import { plural, quantity } from "../words";
import { arrowKeys, keepingFocus, scrollWithin, tail } from "./controls";

export interface Variable {
  name: string;
  declared: string;
  inferred: string | null;
  nodes: [node: number, op: string][];
  problems: string[];
}

export interface Holding {
  type: string;
  bytes: number;
  changed: boolean;
  nonfinite: boolean;
  statistics: string;
}

export type Holdings = Record<string, Holding | undefined>;

const FEW_VARIABLES = 6;
const MOST_LISTED = 300;

export class VariableList {
  private readonly list = h("div.variables", { role: "listbox", "aria-label": "Variables", hidden: true });
  private readonly filter = h("input.filter", {
    type: "search",
    "aria-label": "Filter variables",
    hidden: true,
  });
  readonly elements = [this.filter, this.list];
  private scrolledTo: string | undefined;

  constructor(private readonly choose: (name: string) => void) {
    arrowKeys(this.list);
  }

  /** Change only what the rows say is held. */
  relabel(held: Record<string, string>): void {
    for (const row of this.list.querySelectorAll<HTMLElement>("[data-key]"))
      fill(row.children[2], held[row.dataset.key as string]);
  }

  draw(variables: Variable[], holdings: Holdings, chosen: string | undefined): void {
    const { filter, list } = this;
    filter.oninput = () => this.draw(variables, holdings, chosen);
    const total = Object.values(holdings).reduce((sum, each) => sum + (each?.bytes ?? 0), 0);
    filter.hidden = variables.length <= FEW_VARIABLES;
    filter.placeholder = `Filter ${plural(variables.length, "variable")}${total ? `, ${quantity(total, "B")}` : ""}`;
    const wanted = filter.value.trim().toLowerCase();
    const listed = variables.filter(({ name }) => name.toLowerCase().includes(wanted));
    const stop = listed.find(({ name }) => name === chosen) ?? listed[0];
    const rows = listed.slice(0, MOST_LISTED).map(({ name, declared, inferred, problems }) => {
      const held = holdings[name];
      const [tone, mark, meaning] =
        held?.nonfinite || problems.length
          ? ["bad", "!", problems[0] ?? "holds NaN or infinity"]
          : held?.changed
            ? ["changed", "●", "changed"]
            : ["muted", held ? "○" : "", held ? "unchanged" : "empty"];
      return h(
        "button",
        {
          role: "option",
          "aria-selected": name === chosen,
          tabIndex: name === stop.name ? 0 : -1,
          title: `${name}: ${meaning}\ndeclared ${declared}${inferred ? `\ninferred ${inferred}` : ""}`,
          "data-key": name,
          onclick: () => this.choose(name),
        },
        h(`i.${tone}`, {}, mark),
        tail(name),
        h("span.held", {}, held?.type ?? "empty"),
        h("small", {}, held && quantity(held.bytes, "B")),
      );
    });
    list.hidden = !variables.length;
    const more = listed.length > MOST_LISTED && h("small", {}, "Filter to see the rest.");
    keepingFocus(list, () => fill(list, rows, more));
    if (this.scrolledTo !== chosen) scrollWithin(list, list.querySelector('[aria-selected="true"]'));
    this.scrolledTo = chosen;
  }
}
