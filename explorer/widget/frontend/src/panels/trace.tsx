/** Lighting a node's producers or consumers, showing them alone, and saving them as a model. */

import type { App } from "../app";
import { Field, Section, Select } from "../controls";
import { useAction, useApp, useRemembered, useStateFor } from "../hooks";
import type { Params } from "../source";
import { plural } from "../words";
import { spotlight } from "./listing";

type Way = Params<"trace">["way"];

const DEPTHS = ["all", "1", "2", "4", "8", "16", "32"];

async function trace(app: App, node: number | undefined, way: Way, depth: number | null): Promise<void> {
  if (node === undefined) return;
  const nodes = await app.busy(app.ask("trace", { graph: app.after, node, way, depth }));
  if (nodes) spotlight(app, { nodes, dim: true, label: plural(nodes.length - 1, way.slice(0, -1)) });
}

/** Whatever is lit, by a trace or by a search. */
async function isolate(app: App): Promise<void> {
  const { nodes, label } = app.lit ?? {};
  const graph = nodes && (await app.busy(app.ask("isolate", { graph: app.after, nodes })));
  if (graph === undefined) return;
  app.light(null);
  app.isolate({ graph, label: `Isolated: ${label}` });
}

export function useTraceKeys(): void {
  const app = useApp();
  useAction("Highlight producers", ["u"], () => trace(app, app.selectedNode, "producers", null));
  useAction("Highlight consumers", ["w"], () => trace(app, app.selectedNode, "consumers", null));
  useAction("Isolate what is highlighted", ["i"], () => isolate(app), app.live);
}

export function Trace({ node }: { node: number }) {
  const app = useApp();
  const [depth, setDepth] = useRemembered("trace depth", 0);
  const [lastWay, setLastWay] = useStateFor<Way | null>([node], null);
  const run = (way: Way | null, depth: number) => {
    setLastWay(way);
    setDepth(depth);
    if (way) trace(app, node, way, Number(DEPTHS[depth]) || null);
  };
  const button = (way: Way) => (
    <button aria-label={`Highlight ${way}`} onClick={() => run(way, depth)}>
      {way}
    </button>
  );
  return (
    <Section title="Highlight">
      <div class="buttons trace">
        {button("producers")}
        {button("consumers")}
        <Select
          aria-label="How far to highlight"
          options={DEPTHS}
          chosen={depth}
          choose={(at) => run(lastWay, at)}
        />
      </div>
      {app.live && !!app.lit?.nodes?.length && <RegionButtons nodes={app.lit.nodes} />}
    </Section>
  );
}

/** They act on the nodes that are lit, by whatever means. */
function RegionButtons({ nodes }: { nodes: number[] }) {
  const app = useApp();
  const [path, setPath] = useRemembered("region file", `region${app.history.suffix}`);
  const [saved, setSaved] = useStateFor<string | null | undefined>([nodes], null);
  const save = async () => setSaved(await app.command("save_region", { graph: app.after, nodes, path }));
  return (
    <>
      <div class="buttons">
        <button title="Show the highlighted nodes alone (i)" onClick={() => isolate(app)}>
          Isolate
        </button>
        <button title="Save the highlighted nodes as a model" onClick={save}>
          Save as
        </button>
        <Field label="File to save the region in" size={11} value={path} edit={setPath} />
      </div>
      <p class="muted" role="status">
        {saved && `Saved ${saved}`}
      </p>
    </>
  );
}
