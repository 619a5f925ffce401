/** Transformations configs: their matches, and a selection as an entry. */

import { useLayoutEffect, useState } from "preact/hooks";
import type { App } from "../app";
import { Field, Labelled, Link, Problem, Section, Select } from "../controls";
import { useAction, useAnswer, useApp } from "../hooks";
import type { Row } from "../messages";
import { plural } from "../words";
import { spotlight } from "./listing";
import { Copyable, openPopup } from "./popup";

export const CONFIG_PASS = "transformations_config";

export function lightMatches(app: App, rows: Row[]): void {
  const found = rows.filter(({ nodes }) => nodes).length;
  const label = `The config has ${found ? plural(found, "match", "matches") : "no matches"}`;
  spotlight(app, { nodes: rows.flatMap((row) => row.nodes ?? []), label });
}

/** What the next pass would match, if it is a config. */
export async function nextMatches(app: App): Promise<Row[]> {
  const { steps, upcoming, index } = app.history;
  const next = steps[index + 1] ?? upcoming[0];
  if (next?.name !== CONFIG_PASS || !next.options || next.off) return [];
  const failed = ({ message }: Error): Row[] => (app.live ? [{ title: message, mark: "conflict" }] : []);
  return app.ask("next_matches", { step: index }).catch(failed);
}

const lightGathered = (app: App, nodes: number[]) =>
  app.light(nodes.length ? { nodes, label: `${plural(nodes.length, "node")} gathered` } : null);

/** Add the selected node to those that are lit, or take it out. */
function gather(app: App): void {
  const node = app.selectedNode;
  if (node === undefined) return;
  const nodes = new Set(app.lit?.nodes);
  if (!nodes.delete(node)) nodes.add(node);
  lightGathered(app, [...nodes]);
}

/** Lights what the next pass would match, and binds the key that gathers nodes. */
export function useConfigs(): void {
  const app = useApp();
  const { steps, upcoming, index } = app.history;
  const inputs = [index, app.step.graph, steps[index + 1]?.graph ?? JSON.stringify(upcoming[0])];
  const [rows] = useAnswer(() => nextMatches(app), inputs, { background: !app.root.dataset.painted });
  useLayoutEffect(() => void (rows?.length && lightMatches(app, rows)), [rows]);
  useAction("Gather the node for a config", ["s"], () => gather(app), app.live);
}

type NamedNode = { node: number; name: string };

function ConfigEntry({ node, name }: NamedNode) {
  const app = useApp();
  const [{ lit, graph }] = useState({ lit: app.lit?.nodes ?? [], graph: app.step.graph });
  const scopes = [...name.matchAll(/(?<=.)\//g)].map(({ index }) => name.slice(0, index + 1)).reverse();
  const choices = [
    ...(lit.length ? [{ label: `The ${plural(lit.length, "lit node")}`, nodes: lit, scope: null }] : []),
    { label: "This node", nodes: [node], scope: null },
    ...scopes.map((scope) => ({ label: `All in ${scope}`, nodes: [], scope })),
  ];
  const [[chosen, choose], [id, setId], [op, setOp]] = [useState(0), useState(""), useState("")];
  const { nodes, scope } = choices[chosen];
  const load = () => app.ask("config_entry", { graph, nodes, scope, id, op }).catch((error: Error) => error);
  const [entry] = useAnswer(load, [chosen, id, op]);
  useLayoutEffect(() => void (entry && "nodes" in entry && lightGathered(app, entry.nodes)), [entry]);
  return (
    <>
      <div class="fields">
        <Labelled label="nodes">
          <Select options={choices.map(({ label }) => label)} chosen={chosen} choose={choose} />
        </Labelled>
        <Labelled label="id">
          <Field placeholder="Selection" value={id} edit={setId} />
        </Labelled>
        <Labelled label="op">
          <Field placeholder="none: your pass of that id" value={op} edit={setOp} />
        </Labelled>
      </div>
      {entry instanceof Error ? (
        <Problem>{entry.message}</Problem>
      ) : (
        entry && <Copyable text={entry.text} file="config.json" />
      )}
    </>
  );
}

export function ConfigLinks(props: NamedNode) {
  const app = useApp();
  const exportEntry = () => openPopup(app, "Config entry", () => <ConfigEntry {...props} />);
  return (
    <Section title="For a transformations config">
      <Link title="Add this node to those that are lit, or take it out (s)" onClick={() => gather(app)}>
        Include this node
      </Link>
      <Link onClick={exportEntry}>Export as an entry…</Link>
    </Section>
  );
}
