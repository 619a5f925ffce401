/** A constant's elements: statistics, a histogram, and how to get them in Python. */

import { Fact, Note, Problem, Section } from "../controls";
import { useAnswer, useApp } from "../hooks";
import type { Statistics } from "../messages";
import { count, numberText, quantity } from "../words";
import { Heatmap } from "./heatmap";

/** It fills in when the data has been read, which can take a while. */
export function Constant({ graph, value, name }: { graph: number; value: number; name: string }) {
  const app = useApp();
  const [constant] = useAnswer(() => app.ask("constant_details", { graph, value }), [graph, value]);
  if (!constant) return null;
  const { absent, unread, statistics, elements, shape, bytes } = constant;
  if (absent) return <Problem>{absent}</Problem>;
  const size = shape.reduce((a, b) => a * b, 1);
  return (
    <>
      <h4>Elements</h4>
      {statistics && <Histogram {...statistics} />}
      <dl>
        {(statistics || unread) && <Fact name="count">{`${count(size)} · ${quantity(bytes, "B")}`}</Fact>}
        {statistics && <Moments {...statistics} size={size} />}
      </dl>
      {unread && (
        <Note>This page leaves out the statistics of its largest weights. The notebook shows them.</Note>
      )}
      {elements && <pre>{elements}</pre>}
      {!elements && !unread && (
        <Heatmap load={(view) => app.ask("constant_slice", { graph, value, view })} inputs={[constant]} />
      )}
      <Section title="In Python">
        {app.live && graph === app.step.graph && (
          <pre class="snippet">session.graph.value({JSON.stringify(name)}).constant</pre>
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
