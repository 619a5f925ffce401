/** The State panel's list of variables. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { chooseByArrow, Field, scrollWithin, Tail } from "../controls";
import { useEvent, useStateFor } from "../hooks";
import type { Holding, VariableInfo } from "../messages";
import { plural, quantity } from "../words";

const FEW_VARIABLES = 6;
const MOST_LISTED = 300;

interface VariableListProps {
  variables: VariableInfo[];
  holdings: Map<string, Holding>;
  followsLatest: boolean;
  chosen: string;
  choose(name: string): void;
}

export function VariableList({ variables, holdings, followsLatest, chosen, choose }: VariableListProps) {
  const [filter, setFilter] = useState("");
  // While a cell runs no request is answered, yet this news arrives.
  const [news, setNews] = useStateFor([holdings], new Map<string, string>());
  useEvent("runner", (held) => followsLatest && setNews(new Map(Object.entries(held))));
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(
    () => scrollWithin(list.current, list.current?.querySelector('[aria-selected="true"]')),
    [chosen],
  );

  const total = [...holdings.values()].reduce((sum, each) => sum + each.bytes, 0);
  const placeholder = `Filter ${plural(variables.length, "variable")}${total ? `, ${quantity(total, "B")}` : ""}`;
  const listed = variables.filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()));
  const tabStop = listed.find(({ name }) => name === chosen) ?? listed[0];
  const row = ({ name, declared, inferred, problems }: VariableInfo) => {
    const held = holdings.get(name);
    const [tone, mark, meaning] = condition(held, problems);
    const title = `${name}: ${meaning}\ndeclared ${declared}${inferred ? `\ninferred ${inferred}` : ""}`;
    const props = { title, tabIndex: name === tabStop.name ? 0 : -1, onClick: () => choose(name) };
    return (
      <button key={name} role="option" aria-selected={name === chosen} {...props}>
        <i class={tone}>{mark}</i>
        <Tail name={name} />
        <span class="held">{news.get(name) ?? held?.type ?? "empty"}</span>
        <small>{held && quantity(held.bytes, "B")}</small>
      </button>
    );
  };
  const field = { label: "Filter variables", placeholder, value: filter, edit: setFilter };
  return (
    <>
      {(filter || variables.length > FEW_VARIABLES) && <Field class="filter" type="search" {...field} />}
      <div class="variables" role="listbox" aria-label="Variables" ref={list} onKeyDown={chooseByArrow}>
        {listed.slice(0, MOST_LISTED).map(row)}
        {listed.length > MOST_LISTED && <small>Filter to see the rest.</small>}
      </div>
    </>
  );
}

function condition(
  held: Holding | undefined,
  problems: string[],
): [tone: string, mark: string, meaning: string] {
  if (held?.nonfinite || problems.length) return ["bad", "!", problems[0] ?? "holds NaN or infinity"];
  if (!held) return ["muted", "", "empty"];
  return held.changed ? ["changed", "●", "changed"] : ["muted", "○", "unchanged"];
}
