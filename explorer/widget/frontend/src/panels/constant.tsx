/** A constant's elements: statistics, a histogram, and how to get them in Python. */

import { Fact, Note, Problem, Section, Segments } from "../controls";
import { useAnswer, useApp, useStateFor } from "../hooks";
import type { Statistics } from "../messages";
import { count, numberText, quantity } from "../words";
import { Heatmap } from "./heatmap";
import { SaveTensor } from "./save-tensor";

/** It fills in when the data has been read, which can take a while. */
export function Constant({ graph, value, name }: { graph: number; value: number; name: string }) {
  const app = useApp();
  const [form, setForm] = useStateFor([value], "values");
  const load = async () => {
    const params = { graph, value, stored: form === "stored" };
    const found = await app.ask("constant_details", params);
    return found && { ...found, params };
  };
  const [constant] = useAnswer(load, [graph, value, form]);
  if (!constant) return null;
  const { absent, unread, statistics, elements, shape, bytes, packing, params } = constant;
  const forms: [string, string][] = [
    ["values", "real values"],
    ["stored", `as stored, ${packing}`],
  ];
  const heading = (
    <>
      <h4>{packing && !app.live ? `Elements, unpacked from ${packing}` : "Elements"}</h4>
      {packing && app.live && <Segments choices={forms} chosen={form} choose={setForm} />}
    </>
  );
  if (absent) return [packing && heading, <Problem>{absent}</Problem>];
  const size = shape.reduce((a, b) => a * b, 1);
  return (
    <>
      {heading}
      {statistics && <Histogram {...statistics} />}
      <dl>
        {(statistics || unread) && <Fact name="count">{`${count(size)} · ${quantity(bytes, "B")}`}</Fact>}
        {statistics && <Moments {...statistics} size={size} />}
      </dl>
      {unread && (
        <Note>
          This page leaves out the statistics of its largest weights, and of half-unpacked ones. The notebook
          shows them.
        </Note>
      )}
      {elements && <pre>{elements}</pre>}
      {!elements && !unread && (
        <Heatmap load={(view) => app.ask("constant_slice", { ...params, view })} inputs={[constant]} />
      )}
      <SaveTensor name={name} part={(start) => app.ask("constant_file", { ...params, start })} />
      <Section title="In Python">
        {app.live && graph === app.step.graph && !params.stored && (
          <pre class="snippet">
            session.graph.value({JSON.stringify(name)}).{packing ? "weight" : "constant"}
          </pre>
        )}
      </Section>
    </>
  );
}

const Moments = ({ mean, deviation, zeros, nans, infinities, size }: Statistics & { size: number }) => (
  <>
    <Fact name="mean">{numberText(mean)}</Fact>
    <Fact name="deviation">{numberText(deviation)}</Fact>
    <Fact name="zeros">{Number(((100 * zeros) / size).toPrecision(3))}%</Fact>
    <Fact name="NaN">{nans > 0 && <b class="removed">{count(nans)}</b>}</Fact>
    <Fact name="infinite">{infinities > 0 && <b class="removed">{count(infinities)}</b>}</Fact>
  </>
);

function Histogram({ histogram: bins, minimum, maximum }: Statistics) {
  const [most, step] = [Math.max(...bins), (maximum - minimum) / bins.length];
  const bar = (number: number, at: number) => {
    const title = `${count(number)} from ${numberText(minimum + at * step)}`;
    return <i style={{ height: `${number && 2 + (98 * number) / most}%` }} title={title} />;
  };
  return (
    <div class="histogram">
      <div role="img" aria-label="Histogram">
        {bins.map(bar)}
      </div>
      <small>
        <span>{numberText(minimum)}</span>
        <span>{numberText(maximum)}</span>
      </small>
    </div>
  );
}
