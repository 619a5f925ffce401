/** The model at a glance. Mirrors view/queries/summary.py. */

import type { App } from "../app";
import { type Child, facts, h, problems, section } from "../dom";
import { count, quantity } from "../words";

type Terminal = [value: number, name: string, type: string];

interface Summary {
  title: string;
  format: string;
  nodes: number;
  ops: Record<string, number>;
  parameters: number;
  constant_bytes: number;
  variables: number;
  inputs: Terminal[];
  outputs: Terminal[];
  opsets: Record<string, number>;
  properties: Record<string, string>;
  problems: string[];
}

const MOST_LISTED = 6;

/** The first few, and the rest behind a fold. */
function folded(items: Child[], most = MOST_LISTED): Child[] {
  if (items.length <= most + 1) return items;
  const rest = items.slice(most, 500);
  return [
    ...items.slice(0, most),
    h("details", {}, h("summary.more", {}, `${count(items.length - most)} more`), rest),
  ];
}

export async function describeModel(app: App): Promise<Child[]> {
  const graph = app.after;
  const model = await app.ask<Summary>("summary", { graph }).catch((error: Error) => error.message);
  if (typeof model === "string") return problems([model]);
  const terminal = ([value, name, type]: Terminal) =>
    h(
      "div.terminal",
      {},
      h("button.link", { onclick: () => app.show({ value }) }, name),
      h("span.muted", {}, type),
    );
  const most = Math.max(...Object.values(model.ops));
  const op = ([name, number]: [string, number]) => {
    const style = `--share: ${(100 * number) / most}%`;
    const onclick = () => app.emit("search", `op:${name}`);
    return h(
      "button.op",
      { style, onclick, title: `Find every ${name}` },
      h("span", {}, name),
      count(number),
    );
  };
  const opsets = Object.entries(model.opsets).map(([domain, version]) => `${domain} ${version}`.trim());
  return [
    h("h3", {}, model.title, h("small", {}, model.format)),
    ...folded(problems(model.problems), 2),
    facts([
      ["nodes", count(model.nodes)],
      ["parameters", quantity(model.parameters)],
      ["constants", quantity(model.constant_bytes, "B")],
      ["variables", model.variables > 0 && count(model.variables)],
      ["opset", opsets.join(", ")],
    ]),
    ...section("Inputs", folded(model.inputs.map(terminal))),
    ...section("Outputs", folded(model.outputs.map(terminal))),
    ...section("Ops", folded(Object.entries(model.ops).map(op), 12)),
    Object.keys(model.properties).length > 0 &&
      h("details", {}, h("summary", {}, "Properties"), facts(Object.entries(model.properties))),
  ];
}
