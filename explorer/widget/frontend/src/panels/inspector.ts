/** The Node panel: the selected node or value, or with none, the model. Mirrors view/details.py. */

import type { App, Panel } from "../app";
import { type Child, facts, fill, h, problems, section } from "../dom";
import type { Target } from "../source";
import { categoryColour } from "../theme";
import { describeConstant } from "./constant";
import css from "./inspector.css";
import { describeModel } from "./model";
import { traceButtons, traceKeys } from "./trace";

type Peer = [node: number, op: string];

interface Port {
  port: string;
  value: number;
  name: string;
  type: string;
  constant?: string;
  peers: Peer[];
}

export interface NodeDetails {
  kind: [dialect: string, op: string, domain: string, version: number];
  name: string;
  category: string;
  attrs: Record<string, string>;
  inputs: Port[];
  outputs: Port[];
  controls: Peer[];
  problems: string[];
}

interface ValueDetails {
  role: string;
  name: string;
  aliases: string[];
  type: string;
  declared: string | null;
  constant: boolean;
  producers: Peer[];
  readers: Peer[];
  problems: string[];
}

type Extra = (app: App, id: number) => Child | Promise<Child>;

/** Other panels add to what is said of a node or a value. */
export const nodeExtras: Extra[] = [];
export const valueExtras: Extra[] = [];

export const inspector: Panel = {
  title: "Node",
  side: "right",
  css,
  setup: traceKeys,
  mount(host, app) {
    let asked = 0;
    const update = async () => {
      const mine = ++asked;
      const { selection } = app;
      if (!selection) await app.settled();
      if (mine !== asked) return;
      const content = await (selection ? app.busy(describe(app, selection)) : describeModel(app));
      if (mine === asked) fill(host, content);
    };
    app.on("select", update);
    app.on("frame", update);
    update();
  },
};

async function describe(app: App, selection: Target): Promise<Child[]> {
  const both = <Details>(method: string) => {
    const ask = (graph: number) => app.ask<Details | null>(method, { graph, ...selection });
    return Promise.all([app.before === app.after ? undefined : ask(app.before), ask(app.after)]);
  };
  const absent = [h("p.muted", {}, "The selection is not in this step.")];
  const extras = (listed: Extra[], id: number) => Promise.all(listed.map((extra) => extra(app, id)));
  if ("node" in selection) {
    const [[old, now], more] = await Promise.all([
      both<NodeDetails>("node_details"),
      extras(nodeExtras, selection.node),
    ]);
    const shown = now ?? old;
    if (!shown) return absent;
    const [own] = shown.inputs.length ? [] : shown.outputs.filter((port) => port.constant !== undefined);
    return [
      ...describeNode(app, shown, old ?? shown, status(old, now)),
      own && describeConstant(app, now ? app.after : app.before, own.value, own.name),
      ...section("Trace", [now && traceButtons(app, selection.node)]),
      ...more,
      documentation(app, shown.kind),
    ];
  }
  const [[old, now], more] = await Promise.all([
    both<ValueDetails>("value_details"),
    extras(valueExtras, selection.value),
  ]);
  const shown = now ?? old;
  if (!shown) return absent;
  const elements =
    shown.constant && describeConstant(app, now ? app.after : app.before, selection.value, shown.name);
  return [...describeValue(app, shown, old ?? shown, status(old, now)), elements, ...more];
}

/** `old` is undefined when no two graphs are compared. */
function status(old: unknown, now: unknown): Child {
  return (
    (!now && h("span.tag.removed", {}, "− removed")) || (old === null && h("span.tag.added", {}, "+ added"))
  );
}

/** A value, after the one that it replaces if they differ. */
function changed(old: string | undefined, now: string | undefined): Child[] {
  // A long name breaks at its slashes.
  if (old === now) return now?.split(/(?<=\/)/).flatMap((part) => [part, h("wbr")]) ?? [];
  return [old !== undefined && h("del", {}, old), now !== undefined && h("ins", {}, now)];
}

const peerLinks = (app: App, arrow: string, peers: Peer[]) =>
  peers.map(([node, op]) => h("button.link", { onclick: () => app.show({ node }) }, `${arrow} ${op}`));

function describeNode(app: App, node: NodeDetails, old: NodeDetails, tag: Child): Child[] {
  const [, op, domain, version] = node.kind;
  const attributes = Object.keys({ ...old.attrs, ...node.attrs });
  const ports = (title: string, arrow: string, now: Port[], before: Port[]) =>
    section(
      title,
      [...now, ...before.filter(({ port }) => !now.some((each) => each.port === port))].map((port) => {
        const [was, is] = [before, now].map((listed) => listed.find((each) => each.port === port.port));
        const onclick = () => app.select({ value: port.value });
        return h(
          "div.port",
          {},
          h("span.muted", {}, port.port),
          h("button.link.name", { onclick, title: port.name }, changed(was?.name, is?.name)),
          h("code", {}, changed(was?.type, is?.type), port.constant?.startsWith("=") && ` ${port.constant}`),
          h("div.peers", {}, port.constant === undefined && peerLinks(app, arrow, port.peers)),
        );
      }),
    );
  return [
    h(
      "h3",
      {},
      h("i.swatch", { style: `background: ${categoryColour(node.category)}` }),
      changed(old.kind[1], op),
      h("small", {}, [domain, version ? `opset ${version}` : ""].join(" ")),
      tag,
    ),
    node.name && h("p.name", {}, changed(node.name, node.name)),
    ...problems(node.problems),
    ...section(
      "Attributes",
      attributes.length
        ? [facts(attributes.map((name) => [name, changed(old.attrs[name], node.attrs[name])]))]
        : [],
    ),
    ...ports("Inputs", "←", node.inputs, old.inputs),
    ...ports("Outputs", "→", node.outputs, old.outputs),
    ...section("Runs after", peerLinks(app, "←", node.controls)),
  ];
}

function documentation(app: App, kind: NodeDetails["kind"]): HTMLElement {
  const element = h("details", { hidden: true }, h("summary", {}, `About ${kind[1]}`));
  app.ask<string | null>("documentation", { kind }).then((text) => {
    element.hidden = !text;
    element.append(h("p.doc", {}, text?.trim()));
  });
  return element;
}

function describeValue(app: App, value: ValueDetails, old: ValueDetails, tag: Child): Child[] {
  return [
    h("h3", {}, value.role, tag),
    h("p.name", {}, value.name),
    ...problems(value.problems),
    facts([
      ["type", changed(old.type, value.type)],
      ["in the file", value.declared],
      ["also named", value.aliases.join(", ")],
    ]),
    ...section("Made by", peerLinks(app, "←", value.producers)),
    ...section("Read by", peerLinks(app, "→", value.readers)),
  ];
}
