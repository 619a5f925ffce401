/** "Why this shape?": the chain that made one dim of a value. */

import type { ComponentChild } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { App } from "../app";
import { classes, Fold, Link, Note, Select, Tail } from "../controls";
import { useAnswer, useApp, useEventCount, useStateFor } from "../hooks";
import type { Link as ChainLink } from "../messages";
import { count } from "../words";
import { spotlight } from "./listing";

const MOST_LINKS = 200;

export function WhyLink() {
  const app = useApp();
  const explain = () => {
    app.emit("panel", "Shapes");
    app.emit("why");
  };
  return (
    <p>
      <Link onClick={explain}>Why this shape? ›</Link>
    </p>
  );
}

/** What the user chose among the selected node's outputs, and of that value's axes. */
type Chosen = { value?: number; axis?: number };

async function explain(app: App, chosen: Chosen) {
  const {
    step: { graph },
    selectedNode: node,
    selectedValue,
  } = app;
  const details = node !== undefined && (await app.ask("node_details", { graph, node }));
  const ports = details ? (details.outputs.length ? details.outputs : details.inputs) : [];
  const value = chosen.value ?? selectedValue ?? ports[0]?.value;
  const found = value !== undefined && (await app.ask("value_dims", { graph, value }));
  if (!found) return null;
  const { name, dims } = found;
  const axis = chosen.axis !== undefined && chosen.axis < (dims?.length ?? 0) ? chosen.axis : found.axis;
  const links = dims?.length === 0 ? [] : await app.ask("why_shape", { graph, value, axis });
  const label = !dims
    ? "The rank is unknown"
    : axis === null
      ? "It is a scalar"
      : `Axis ${axis} is ${dims[axis]}`;
  return { ports, value, name, dims, axis, links, label };
}

export function Why() {
  const app = useApp();
  const [chosen, choose] = useStateFor<Chosen>([app.selection], {});
  const inputs = [
    app.selection,
    chosen.value,
    chosen.axis,
    app.step.graph,
    app.history.index,
    app.base,
    useEventCount("why"),
  ];
  const [explained] = useAnswer(() => explain(app, chosen), inputs);
  useLayoutEffect(() => {
    const { links = [], label } = explained ?? {};
    const [nodes, values] = [links.flatMap(({ node }) => node ?? []), links.map(({ value }) => value)];
    if (links.length) spotlight(app, { nodes, values, dim: true, label });
  }, [explained]);
  if (!explained)
    return (
      explained === null && <Note>Select a node or an edge, to see where each of its sizes comes from.</Note>
    );

  const { ports, value, name, dims, axis, links, label } = explained;
  const outputs = {
    options: ports.map((port) => port.name),
    chosen: ports.findIndex((port) => port.value === (chosen.value ?? value)),
    choose: (at: number) => choose({ value: ports[at].value }),
  };
  const dimButton = (dim: string, at: number) => (
    <button aria-pressed={at === axis} title={`axis ${at}`} onClick={() => choose({ value, axis: at })}>
      {dim}
    </button>
  );
  return (
    <>
      {ports.length > 1 ? (
        <Select class="filter" aria-label="Output" {...outputs} />
      ) : (
        <p>
          <Tail name={name} />
        </p>
      )}
      {dims?.length ? (
        <div class="buttons dims" role="group" aria-label="Dims">
          {dims.map(dimButton)}
        </div>
      ) : (
        <p>{label}</p>
      )}
      <Chain key={`${value} ${axis}`} links={links} />
    </>
  );
}

/** Runs of links that only pass the size on are folded. */
function Chain({ links }: { links: ChainLink[] }) {
  const rows: ComponentChild[] = [];
  let passed: ComponentChild[] = [];
  for (const link of links) {
    const row = <ChainRow {...link} />;
    if (link.is_key || link === links.at(-1)) {
      const summary = `passed on through ${count(passed.length)} tensors`;
      rows.push(...(passed.length < 3 ? passed : [<Fold summary={summary}>{passed}</Fold>]), row);
      passed = [];
    } else passed.push(row);
  }
  const rest = rows.splice(MOST_LINKS);
  return (
    <div class="chain">
      {rows}
      {rest.length > 0 && <Fold summary={`${count(rest.length)} more`}>{rest}</Fold>}
    </div>
  );
}

function ChainRow({ node, value, text, is_key }: ChainLink) {
  const app = useApp();
  const reveal = () => app.reveal(node === null ? { value } : { node });
  const [, who = "", name = "", what = text] =
    text.match(/^([^']*) '(.*?)': ((?:axis|element|the) .*)$/s) ?? [];
  return (
    <button class={classes("row", is_key && "key")} title={text} onClick={reveal}>
      {who && <div>{[<b>{who}</b>, <Tail name={name} />]}</div>}
      <small>{what}</small>
    </button>
  );
}
