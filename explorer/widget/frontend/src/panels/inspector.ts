/** The Node panel: the selected node or value, or with none, the model. */

import type { App, Panel } from "../app";
import { type Child, facts, fill, h, problems, section } from "../dom";
import type { Target } from "../source";
import { categoryColour } from "../theme";
import { capture, followCaptures, outputCaptures } from "./captures";
import { configLinks } from "./configs";
import { describeConstant } from "./constant";
import type { NodeDetails, Peer, Port, ValueDetails } from "./details";
import { describeModel } from "./model";
import { nodeHistory } from "./node-history";
import { regionButtons, traceButtons, traceKeys } from "./trace";
import { whyLink } from "./why";

export const inspector: Panel = {
  title: "Node",
  side: "right",
  setup(app) {
    traceKeys(app);
    followCaptures(app);
  },
  mount(host, app) {
    let asked = 0;
    const region = regionButtons(app);
    const update = async () => {
      const mine = ++asked;
      const { selection } = app;
      if (!selection) await app.settled();
      if (mine !== asked) return;
      const page =
        selection &&
        ("node" in selection ? nodePage(app, selection.node, region) : valuePage(app, selection.value));
      const content = await (page ? app.busy(page) : describeModel(app));
      if (mine === asked) fill(host, content);
    };
    app.on("select", update);
    app.on("frame", update);
    update();
  },
};

/** The details in the graph before, and in the one after. The first is undefined if they are one graph. */
function inBoth<Details>(app: App, method: string, target: Target) {
  const ask = (graph: number) => app.ask<Details | null>(method, { graph, ...target });
  return Promise.all([app.before === app.after ? undefined : ask(app.before), ask(app.after)]);
}

const absent = () => [h("p.muted", {}, "The selection is not in this step.")];

async function nodePage(app: App, node: number, region: HTMLElement): Promise<Child[]> {
  const [[old, now], history] = await Promise.all([
    inBoth<NodeDetails>(app, "node_details", { node }),
    nodeHistory(app, node),
  ]);
  const shown = now ?? old;
  if (!shown) return absent();
  const constant = !shown.inputs.length && shown.outputs.find((port) => port.constant !== undefined);
  return [
    ...describeNode(app, shown, old ?? shown, status(old, now)),
    now && !constant && whyLink(app),
    constant && describeConstant(app, now ? app.after : app.before, constant.value, constant.name),
    ...section("Trace", now ? [traceButtons(app, node), region] : []),
    history,
    ...(now ? [...outputCaptures(app, now.outputs), ...configLinks(app, node, now.name)] : []),
    documentation(app, shown.kind),
  ];
}

async function valuePage(app: App, value: number): Promise<Child[]> {
  const [old, now] = await inBoth<ValueDetails>(app, "value_details", { value });
  const shown = now ?? old;
  if (!shown) return absent();
  return [
    ...describeValue(app, shown, old ?? shown, status(old, now)),
    shown.constant && describeConstant(app, now ? app.after : app.before, value, shown.name),
    now && capture(app, value),
  ];
}

function status(old: unknown, now: unknown): Child {
  return (
    (!now && h("span.tag.removed", {}, "− removed")) || (old === null && h("span.tag.added", {}, "+ added"))
  );
}

/** A long name breaks at its slashes. */
const breakable = (name: string): Child[] => name.split(/(?<=\/)/).flatMap((part) => [part, h("wbr")]);

/** A value, after the one that it replaces if they differ. */
function changed(old: string | undefined, now: string | undefined): Child[] {
  if (old === now) return breakable(now ?? "");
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
          h(
            "span.type",
            {},
            changed(was?.type, is?.type),
            port.constant?.startsWith("=") && ` ${port.constant}`,
          ),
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
    node.name && h("p.name", {}, breakable(node.name)),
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
    h("p.name", {}, breakable(value.name)),
    ...problems(value.problems),
    facts([
      ["type", changed(old.type, value.type)],
      ["in the file", value.declared],
      ["also named", value.aliases.join(", ")],
    ]),
    !value.constant && whyLink(app),
    ...section("Made by", peerLinks(app, "←", value.producers)),
    ...section("Read by", peerLinks(app, "→", value.readers)),
  ];
}
