/** In the Node panel, what a run found in a tensor. */

import { Fact, Link, Section } from "../controls";
import { useAnswer, useApp, useEventCount } from "../hooks";
import { Heatmap } from "./heatmap";
import { SaveTensor } from "./save-tensor";

/** What the last run of this step that kept the value found in it. */
export function Capture({ value, port }: { value: number; port?: string | false }) {
  const app = useApp();
  const load = async () => {
    const params = { graph: app.step.graph, value };
    const found = await app.ask("captured", params).catch(() => null);
    return found && { ...found, params };
  };
  const [found] = useAnswer(load, [app.step.graph, value, useEventCount("runner")], { interim: true });
  if (!found) return null;
  const { name, inference, type, statistics, params } = found;
  const run = () => app.command("run_inference", { watch: [name] });
  const help = "Runs one inference, on the last inputs or on generated ones";
  return (
    <div class="capture">
      <Section title={port ? `Output ${port} at run time` : "At run time"}>
        {inference !== undefined && (
          <>
            <dl>
              <Fact name="inference">{String(inference)}</Fact>
              <Fact name="type">{type}</Fact>
              <Fact name="values">{statistics}</Fact>
            </dl>
            <Heatmap load={(view) => app.ask("captured_slice", { ...params, view })} inputs={[found]} />
            <div>
              <SaveTensor name={name} part={(start) => app.ask("captured_file", { ...params, start })} />
            </div>
          </>
        )}
        {app.live && (
          <Link title={help} onClick={run}>
            Run and capture
          </Link>
        )}
      </Section>
    </div>
  );
}
