/** The Node panel: the selected node or value, or with none, the model. */

import type { App } from "../app";
import { Fact, Link, Note, problems, Section } from "../controls";
import { useAnswer, useApp } from "../hooks";
import type { NodeDetails, NodeEvent, Origin, Port, Target, ValueDetails } from "../messages";
import { categoryColour } from "../theme";
import { Capture } from "./captures";
import { ConfigLinks } from "./configs";
import { Constant } from "./constant";
import { Editable, EditButton } from "./editing";
import { MARKS, RowContent } from "./listing";
import { Model } from "./model";
import { Metadata, ModulePath, Stack } from "./origin";
import { GridFacts } from "./quantized";
import { SideTypes, useSideTypes } from "./side-types";
import { Trace, useTraceKeys } from "./trace";
import { WhyLink } from "./why";

const MOST_CAPTURES = 4;

export function NodePanel() {
  const app = useApp();
  const { selectedNode: node, selectedValue: value, before, after } = app;
  const loadPage = async () =>
    node !== undefined ? nodePage(app, node) : value !== undefined && valuePage(app, value);
  const { index, followed } = app.history;
  const [page] = useAnswer(() => app.busy(loadPage()), [node, value, before, after, index, ...followed]);
  const loadModel = () => app.ask("summary", { graph: after }).catch((error: Error) => error.message);
  const [model] = useAnswer(!app.selection && loadModel, [after], { background: true });
  useTraceKeys();
  return page || (typeof model === "string" ? problems([model]) : model && <Model {...model} />);
}

/** Something as it is shown, as it was before the step, and the graph that has it. */
interface Compared<Details> {
  shown: Details;
  old: Details;
  graph: number;
  status?: "added" | "removed";
}

async function compared<Details>(
  { before, after }: App,
  ask: (graph: number) => Promise<Details | null>,
): Promise<Compared<Details> | null> {
  const [old, now] = await Promise.all([before === after ? undefined : ask(before), ask(after)]);
  if (now) return { shown: now, old: old ?? now, graph: after, status: old === null ? "added" : undefined };
  return old ? { shown: old, old, graph: before, status: "removed" } : null;
}

const absent = () => <Note>The selection is not in this step.</Note>;

async function nodePage(app: App, node: number) {
  const originIn = (graph: number) => app.ask("node_origin", { graph, node }).catch(() => null);
  const [found, events, origin] = await Promise.all([
    compared(app, (graph) => app.ask("node_details", { graph, node })),
    app.ask("node_events", { node }).catch(() => []),
    originIn(app.after).then((found) => found ?? originIn(app.before)),
  ]);
  return found ? <NodePage {...{ node, events, origin }} {...found} /> : absent();
}

async function valuePage(app: App, value: number) {
  const found = await compared(app, (graph) => app.ask("value_details", { graph, value }));
  return found ? <ValuePage key={value} value={value} {...found} /> : absent();
}

type NodeEvents = { node: number; events: NodeEvent[] };

type NodeFacts = Compared<NodeDetails> & NodeEvents & { origin: Origin | null };

function NodePage({ node, events, origin, shown, old, graph, status }: NodeFacts) {
  const app = useApp();
  const { kind, name, attrs, inputs, outputs } = shown;
  const [, op, domain, version] = kind;
  const constant = !inputs.length && outputs.find((port) => port.constant !== undefined);
  const isThere = status !== "removed";
  const isOp = isThere && !["interface", "constant"].includes(shown.category);
  const attributes = Object.keys({ ...old.attrs, ...attrs }).map((name) => {
    const [text, content] = [attrs[name] ?? "", changed(old.attrs[name], attrs[name])];
    const edit = { action: "set_attribute", option: "value", fixed: { attribute: name } };
    return (
      <Fact name={name}>
        {isOp && !text.endsWith("…") ? (
          <Editable target={{ node }} label={name} text={text} {...edit}>
            {content}
          </Editable>
        ) : (
          content
        )}
      </Fact>
    );
  });
  const capture = ({ value, port }: Port) => (
    <Capture key={value} value={value} port={outputs.length > 1 && port} />
  );
  return (
    <>
      <h3>
        <i class="swatch" style={{ background: categoryColour(shown.category) }} />
        {changed(old.kind[1], op)}
        <small>{[domain, version ? `opset ${version}` : ""].join(" ")}</small>
        {status && statusTag(status)}
        {isThere && <EditButton target={{ node }} />}
      </h3>
      {name && <Name name={name} target={isOp && { node }} />}
      {origin && <ModulePath {...origin} />}
      {problems(shown.problems)}
      <Section title="Attributes">{attributes.length > 0 && <dl>{attributes}</dl>}</Section>
      <SideTypes graph={graph} values={[...inputs, ...outputs].map(({ value }) => value)}>
        <Ports
          title="Inputs"
          arrow="←"
          now={inputs}
          old={old.kind[1] === op ? old.inputs : renamed(old.inputs, inputs)}
        />
        <Ports title="Outputs" arrow="→" now={outputs} old={old.outputs} />
      </SideTypes>
      <Section title="Runs after">{peerLinks(app, "←", shown.controls)}</Section>
      {constant ? <Constant key={constant.value} graph={graph} {...constant} /> : isThere && <WhyLink />}
      {origin && <Stack {...origin} />}
      {isThere && <Trace node={node} />}
      <NodeHistory node={node} events={events} />
      {isThere && outputs.slice(0, MOST_CAPTURES).map(capture)}
      {isThere && app.live && <ConfigLinks node={node} name={name} />}
      {origin && <Metadata {...origin} />}
      <Documentation key={kind.join()} kind={kind} />
    </>
  );
}

function ValuePage({ value, shown, old, graph, status }: Compared<ValueDetails> & { value: number }) {
  const app = useApp();
  return (
    <>
      <h3>
        {[shown.role, status && statusTag(status)]}
        {status !== "removed" && <EditButton target={{ value }} />}
      </h3>
      <Name name={shown.name} target={status !== "removed" && { value }} />
      {problems(shown.problems)}
      <dl>
        <Fact name="type">
          <SideTypes graph={graph} values={[value]}>
            <TypeText value={value} old={old.type} now={shown.type} />
          </SideTypes>
        </Fact>
        <Fact name="in the file">{shown.declared}</Fact>
        <Fact name="also named">{shown.aliases.join(", ")}</Fact>
      </dl>
      {!shown.constant && <WhyLink />}
      <GridFacts grid={shown.grid} />
      <Section title="Made by">{peerLinks(app, "←", shown.producers)}</Section>
      <Section title="Read by">{peerLinks(app, "→", shown.readers)}</Section>
      {shown.constant && <Constant graph={graph} value={value} name={shown.name} />}
      {status !== "removed" && <Capture value={value} />}
    </>
  );
}

function Name({ name, target }: { name: string; target: Target | false }) {
  const content = <p class="name">{breakable(name)}</p>;
  return target ? (
    <Editable target={target} label="the name" text={name} action="rename" option="new">
      {content}
    </Editable>
  ) : (
    content
  );
}

const statusTag = (status: "added" | "removed") => (
  <span class={`tag ${status}`}>{`${MARKS[status]} ${status}`}</span>
);

/** A long name breaks at its slashes. */
const breakable = (name: string) => name.split(/(?<=\/)/).flatMap((part) => [part, <wbr />]);

/** A value, after the one that it replaces if they differ. */
const changed = (old?: string, now?: string) =>
  old === now
    ? breakable(now ?? "")
    : [old !== undefined && <del>{breakable(old)}</del>, now !== undefined && <ins>{breakable(now)}</ins>];

function TypeText({ value, old, now }: { value: number; old?: string; now?: string }) {
  const { text, tags } = useSideTypes()(value, now);
  return [changed(old === now ? text : old, text), tags];
}

const peerLinks = (app: App, arrow: string, peers: Port["peers"]) =>
  peers.map(([node, op]) => <Link onClick={() => app.show({ node })}>{`${arrow} ${op}`}</Link>);

/** Another op has other names for its ports, so those that read the same value are one. */
const renamed = (old: Port[], now: Port[]): Port[] =>
  old.map((each) => ({ ...each, port: now.find(({ value }) => value === each.value)?.port ?? each.port }));

function Ports({ title, arrow, now, old }: { title: string; arrow: string; now: Port[]; old: Port[] }) {
  const app = useApp();
  const [was, is] = [old, now].map((ports) => new Map(ports.map((each) => [each.port, each])));
  const row = ({ port, value, name, constant, grid, peers }: Port) => (
    <div class="port" key={port}>
      <span class="muted">{port}</span>
      <Link class="link name" title={name} onClick={() => app.select({ value })}>
        {changed(was.get(port)?.name, is.get(port)?.name)}
      </Link>
      <span class="type">
        <TypeText value={value} old={was.get(port)?.type} now={is.get(port)?.type} />
        {constant?.startsWith("=") && ` ${constant}`}
      </span>
      {grid && <small class="muted">{grid}</small>}
      <div class="peers">{constant === undefined && peerLinks(app, arrow, peers)}</div>
    </div>
  );
  return <Section title={title}>{[...now, ...old.filter(({ port }) => !is.has(port))].map(row)}</Section>;
}

/** Which passes made, changed and removed the node. */
function NodeHistory({ node, events }: NodeEvents) {
  const app = useApp();
  const { steps, followed } = app.history;
  const has = (wanted: string) => events.some(({ verb }) => verb === wanted);
  const isPartial = (followed[0] > 0 && !has("added")) || (followed[1] < steps.length - 1 && !has("removed"));
  const event = ({ step, verb, row }: NodeEvent) => (
    <div class="event">
      <Link onClick={() => app.goto(step).then(() => app.reveal({ node }))}>
        {verb === "added" ? "made" : verb} by {steps[step].name}
      </Link>
      {row && (
        <div class="row">
          <RowContent {...row} name={undefined} code={undefined} />
        </div>
      )}
    </div>
  );
  const rows = events.filter(({ step }) => steps[step]).map(event);
  const more = (
    <div class="event">
      <span class="muted">Known for steps {followed.join(" to ")}. </span>
      <Link onClick={() => app.command("follow_node", { node })}>Follow it through the others</Link>
    </div>
  );
  return <Section title="History">{isPartial ? [...rows, more] : rows}</Section>;
}

function Documentation({ kind }: Pick<NodeDetails, "kind">) {
  const app = useApp();
  const [text] = useAnswer(() => app.ask("documentation", { kind }), []);
  return (
    <details hidden={!text}>
      <summary>About {kind[1]}</summary>
      <p class="doc">{text?.trim()}</p>
    </details>
  );
}
