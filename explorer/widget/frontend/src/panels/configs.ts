/** Transformations configs: their matches, and a selection as an entry. Mirrors panels/configs.py. */

import type { App } from "../app";
import { type Child, fill, h, section } from "../dom";
import { plural } from "../words";
import { type Row, spotlight } from "./listing";
import { copyable, popup } from "./popup";
import { serial } from "./refresh";

export const CONFIG_PASS = "transformations_config";

export function lightMatches(app: App, rows: Row[]): void {
  const found = rows.filter(({ nodes }) => nodes).length;
  const nodes = rows.flatMap((row) => row.nodes ?? []);
  spotlight(app, {
    nodes,
    label: `The config has ${found ? plural(found, "match", "matches") : "no matches"}`,
  });
}

/** What the next pass would match, if it is a config. */
export async function nextMatches(app: App): Promise<Row[]> {
  const { steps, upcoming, index } = app.history;
  const next = steps[index + 1] ?? upcoming[0];
  if (next?.name !== CONFIG_PASS || !next.options || next.off) return [];
  const failed = ({ message }: Error): Row[] => (app.live ? [{ title: message, mark: "conflict" }] : []);
  return app.ask<Row[]>("next_matches", { step: index }).catch(failed);
}

/** Add the selected node to those that are lit, or take it out. */
function gather(app: App): void {
  const node = app.selectedNode;
  if (node === undefined) return;
  const nodes = new Set(app.lit?.nodes);
  if (!nodes.delete(node)) nodes.add(node);
  app.light(nodes.size ? { nodes: [...nodes], label: `${plural(nodes.size, "node")} gathered` } : null);
}

export function followConfigs(app: App): void {
  let litFor = "";
  const update = serial(app, async () => {
    const { steps, upcoming, index } = app.history;
    const place = JSON.stringify([index, app.step.graph, steps[index + 1]?.graph ?? upcoming[0]]);
    if (place === litFor) return;
    litFor = place;
    const rows = await nextMatches(app);
    if (rows.length && index === app.history.index) lightMatches(app, rows);
  });
  app.on("history", update);
  app.settled().then(update);
  if (app.live) app.action({ label: "Gather the node for a config", keys: ["s"], run: () => gather(app) });
}

function exportEntry(app: App, node: number, name: string): void {
  const lit = app.lit?.nodes?.length ? app.lit.nodes : null;
  const scopes = [...name.matchAll(/(?<=.)\//g)].map(({ index }) => name.slice(0, index + 1)).reverse();
  const choices = [
    ...(lit ? [{ label: `The ${plural(lit.length, "lit node")}`, nodes: lit, scope: null }] : []),
    { label: "This node", nodes: [node], scope: null },
    ...scopes.map((scope) => ({ label: `All in ${scope}`, nodes: [], scope })),
  ];
  const [graph, result] = [app.step.graph, h("div")];
  const update = serial(app, async () => {
    const { nodes, scope } = choices[which.selectedIndex];
    const params = { graph, nodes, scope, id: id.value, op: op.value };
    try {
      const entry = await app.ask<{ text: string; nodes: number[] }>("config_entry", params);
      fill(result, copyable(entry.text, "config.json"));
      app.light({ nodes: entry.nodes, label: `${plural(entry.nodes.length, "node")} gathered` });
    } catch (error) {
      fill(result, h("p.problem", {}, (error as Error).message));
    }
  });
  const which = h(
    "select",
    { onchange: update },
    choices.map(({ label }) => h("option", {}, label)),
  );
  const id = h("input", { placeholder: "Selection", oninput: update });
  const op = h("input", { placeholder: "none: your pass of that id", oninput: update });
  const fields = Object.entries({ nodes: which, id, op }).map(([label, field]) =>
    h("label", {}, h("span", {}, label), field),
  );
  popup(app, "Config entry", h("div.fields", {}, fields), result);
  update();
}

export function configLinks(app: App, node: number, name: string): Child[] {
  const title = "Add this node to those that are lit, or take it out (s)";
  const links = [
    h("button.link", { onclick: () => gather(app), title }, "Include this node"),
    h("button.link", { onclick: () => exportEntry(app, node, name) }, "Export as an entry…"),
  ];
  return app.live ? section("For a transformations config", links) : [];
}
