/** Quantisation: a tensor's own, the table of them all, and the switch that folds Q/DQ pairs into edges. */

import { Fact, Section, Tool } from "../controls";
import { useAnswer, useApp } from "../hooks";
import type { Grid } from "../messages";
import { count } from "../words";
import { FilteredList, useListState } from "./listing";

export function GridFacts({ grid }: { grid?: Grid | null }) {
  if (!grid) return null;
  const [codes, scale, zeroPoint, range, sharedBy] = grid;
  return (
    <Section title="Quantisation">
      <dl>
        <Fact name="codes">{codes}</Fact>
        <Fact name="scale">{scale}</Fact>
        <Fact name="zero point">{zeroPoint}</Fact>
        <Fact name="range">{range}</Fact>
        <Fact name="scales">{sharedBy}</Fact>
      </dl>
    </Section>
  );
}

/** A page that an older version saved has none of these answers. */
const none = () => undefined;

export function QuantizedTensors() {
  const app = useApp();
  const graph = app.after;
  const list = useListState("quantised tensors", [graph]);
  const { text, most } = list;
  const load = () => app.ask("quantized_list", { graph, text, most }).catch(none);
  const [listing] = useAnswer(load, [graph, text, most], { background: true });
  if (!listing?.total && !list.filter) return null;
  return (
    <details class="quantized">
      <summary>Quantised tensors ({count(listing?.total ?? 0)})</summary>
      <FilteredList label="Quantised tensors" state={list} listing={listing} empty="" />
    </details>
  );
}

export function FoldSwitch() {
  const app = useApp();
  const { before, after, folds } = app;
  const has = (graph: number) => app.ask("has_folds", { graph }).catch(none);
  const load = async () => (await has(after)) || (before !== after && (await has(before)));
  const [isOffered] = useAnswer(load, [before, after], { background: true });
  if (!isOffered) return null;
  return (
    <div class="segments" role="group">
      <Tool label="Fold Q/DQ into edges" keys={["q"]} run={() => app.fold(!folds)} aria-pressed={folds}>
        fold Q/DQ
      </Tool>
    </div>
  );
}
