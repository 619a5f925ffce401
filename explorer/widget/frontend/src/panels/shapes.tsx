/** The Shapes panel. */

import { useState } from "preact/hooks";
import { Link, Note, Segments, Select } from "../controls";
import { useAnswer, useApp, useEvent, useRemembered } from "../hooks";
import type { Row } from "../messages";
import { count, plural } from "../words";
import { FilteredList, useListState, visit } from "./listing";
import { WhatIf } from "./what-if";
import { Why } from "./why";

type ListTab = "conflicts" | "origins" | "types";
type Tab = ListTab | "why" | "inputs";

const STATUSES = ["all", "new", "refined", "changed", "same", "unknown", "conflict"];
const EMPTY = { conflicts: "", origins: "Every size is a number.", types: "No values." };

export function ShapesPanel() {
  const app = useApp();
  const { graph } = app.step;
  const [wanted, setWanted] = useState<Tab>("conflicts");
  useEvent("why", () => setWanted("why"));
  const [loaded] = useAnswer(
    async () => ({ graph, summary: await app.ask("shape_summary", { graph }) }),
    [graph],
  );
  if (!loaded?.summary)
    return loaded && <Note>Shapes had not been inferred at this step when the page was made.</Note>;

  const { is_aside, conflicts, inputs } = loaded.summary;
  const [resolved, total] = loaded.summary.resolved;
  const tab = wanted === "conflicts" && !conflicts ? "origins" : wanted;
  const tabs: [Tab, string?][] = [
    ["origins"],
    ["types"],
    ["why"],
    ["inputs", app.live ? "what if" : "inputs"],
  ];
  return (
    <>
      <h3 title="Tensors whose every dim is a number or an expression of the inputs' symbols">
        {total ? Math.floor((1000 * resolved) / total) / 10 : 100}% resolved
        <small>{`${count(resolved)} of ${plural(total, "tensor")}`}</small>
      </h3>
      {is_aside && (
        <Note>
          {"The graph still shows stored shapes. "}
          <Link onClick={() => app.command("what_if", { inputs: {} })}>Infer as a step</Link>
        </Note>
      )}
      {conflicts > 0 && (
        <button class="conflicts" aria-pressed={tab === "conflicts"} onClick={() => setWanted("conflicts")}>
          {plural(conflicts, "conflict")}
        </button>
      )}
      <Segments<Tab> choices={tabs} chosen={tab} choose={setWanted} />
      {tab === "why" && <Why />}
      {tab === "inputs" && <WhatIf inputs={inputs} />}
      {tab !== "why" && tab !== "inputs" && <ShapeList key={tab} tab={tab} graph={loaded.graph} />}
    </>
  );
}

function ShapeList({ tab, graph }: { tab: ListTab; graph: number }) {
  const app = useApp();
  const [status, setStatus] = useRemembered(`status of ${tab}`, 0);
  const list = useListState(tab, [graph, status]);
  const page = { graph, text: list.text, most: list.most };
  const load = {
    conflicts: () => app.ask("conflict_list", page),
    origins: () => app.ask("origin_list", page),
    types: () => app.ask("type_list", { ...page, tag: status ? STATUSES[status] : "" }),
  };
  const [listing] = useAnswer(load[tab], [graph, status, list.text, list.most]);
  const open = (row: Row) => {
    visit(app, row);
    if (row.values?.length) app.select({ value: row.values[0] });
    else if (row.nodes?.length) app.select({ node: row.nodes[0] });
  };
  return (
    <FilteredList
      label="Shapes"
      state={list}
      listing={listing}
      open={open}
      empty={EMPTY[tab]}
      isNarrowed={status > 0}
    >
      {tab === "types" && (
        <Select aria-label="Status" options={STATUSES} chosen={status} choose={setStatus} />
      )}
    </FilteredList>
  );
}
