/** The Changes panel: what a step did and why, or how two steps differ. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { App, Base } from "../app";
import { Note, Section, Segments, Select } from "../controls";
import { useAction, useAnswer, useApp, useEvent, useMoves, useStateFor } from "../hooks";
import type { History, Listing, NamedGraph, Row } from "../messages";
import { count, duration, plural, prose } from "../words";
import { Verdict } from "./checks";
import { nextMatches } from "./configs";
import { FilteredList, type ListState, Rows, signed, useListState, visit } from "./listing";
import { ERROR_KINDS } from "./numbers";
import { Printed } from "./output";
import { Patterns } from "./patterns";
import { isTime } from "./profile";

/** Its key is "rewrites", "differences", "declined", or the kind of a measurement. */
type Tab = [key: string, label: string, list: () => Promise<Listing>];

async function loadChanges(app: App, base: Base, wanted: string, { text, most }: ListState) {
  const { history } = app;
  const [step, before, after] = [history.index, app.graphOf(base), app.step.graph];
  const [facts, others, matches] = await Promise.all([
    app.ask("step_facts", { step }),
    app.live && history.branches.length > 1 ? app.ask("branch_steps") : [],
    nextMatches(app),
  ]);
  const [rewrites, declined] = base === null ? [facts.rewrites, facts.declined] : [0, 0];
  const page = { step, text, most };
  const tabs: Tab[] = [];
  if (rewrites) tabs.push(["rewrites", plural(rewrites, "rewrite"), () => app.ask("rewrite_list", page)]);
  if (before !== after)
    tabs.push(["differences", "diff", () => app.ask("difference_list", { before, after, text, most })]);
  if (declined) tabs.push(["declined", `${count(declined)} declined`, () => app.ask("declined_list", page)]);
  for (const { kind } of history.steps[step].measurements ?? [])
    if (!ERROR_KINDS.includes(kind) && !isTime(kind))
      tabs.push([kind, kind, () => app.ask("measurement_list", { ...page, kind })]);
  const [tab = "", label, list] = tabs.find(([key]) => key === wanted) ?? tabs[0] ?? [];
  const listing = await list?.();
  const total = before === after ? "no change" : tab === "differences" && listing?.summary;
  return { history, base, before, after, doc: facts.doc, others, matches, tabs, tab, label, listing, total };
}

/** A measurement is brought forward when its step is first shown with it. */
function useNewMeasurements(): void {
  const app = useApp();
  const seen = useRef(new Set<string>()).current;
  const latest = app.step.measurements?.at(-1);
  const key = `${app.history.index} ${app.step.graph} ${latest?.id}`;
  async function show(): Promise<void> {
    if (!app.root.dataset.painted) await app.settled();
    if (!latest || seen.has(key)) return;
    seen.add(key);
    app.emit(
      "panel",
      ERROR_KINDS.includes(latest.kind) ? "Numbers" : isTime(latest.kind) ? "Profile" : "Changes",
    );
    app.emit("measurement", latest.kind);
  }
  useLayoutEffect(() => void show(), [key]);
}

export function ChangesPanel() {
  const app = useApp();
  const { index } = app.history;
  const [wanted, setWanted] = useState("rewrites");
  // An exported page has no picture of any two steps, so there only the list follows this choice.
  const [chosenBase, setListedBase] = useStateFor([index, app.base], app.base);
  const base = chosenBase === index || chosenBase === index - 1 ? null : chosenBase;
  const list = useListState("changes", [index, app.step.graph, base, wanted]);
  const inputs = [app.history, base, wanted, list.text, list.most];
  const [loaded, isCurrent] = useAnswer(() => loadChanges(app, base, wanted, list), inputs);
  const open = (row: Row) => {
    visit(app, row);
    if (row.nodes?.length) app.select({ node: row.nodes[0] });
  };
  const walk = useMoves(isCurrent, (by) => {
    const [rows, [chosen, choose]] = [loaded?.listing?.rows ?? [], list.cursor];
    if (!rows.length) return;
    const at = Math.max(0, Math.min(chosen + by, rows.length - 1));
    choose(at);
    open(rows[at]);
    if (at === list.most - 1) list.showMore();
  });
  useAction("Next change", ["j"], () => [app.emit("panel", "Changes"), walk(1)]);
  useAction("Previous change", ["k"], () => [app.emit("panel", "Changes"), walk(-1)]);
  useNewMeasurements();
  useEvent("measurement", setWanted);
  if (!loaded) return null;

  const { history, others, matches, tabs, tab, listing, total } = loaded;
  const step = history.steps[history.index];
  const isMeasured = (key: string) => step.measurements?.some(({ kind }) => kind === key);
  const showTab = (key: string) => {
    if (key !== tab) list.setFilter("");
    if (isMeasured(key)) app.emit("measurement", key);
    else setWanted(key);
  };
  const empty = tab === "differences" ? "No difference." : "";
  const compare = (base: Base) => (app.live ? app.compare(base) : setListedBase(base));
  return (
    <>
      <h3>
        {step.name}
        <small>{[`step ${history.index}`, duration(step.seconds)].filter(Boolean).join(" · ")}</small>
      </h3>
      {loaded.base === null && <AboutStep history={history} doc={loaded.doc} />}
      {loaded.base === null && !!step.printed && <Printed step={history.index} />}
      {(history.steps.length > 1 || others.length > 0) && <BaseChooser {...{ base, others, compare }} />}
      {loaded.base !== null && total && <p>{signed(total)}</p>}
      <Section title="The next pass matches">
        {matches.length > 0 && <Rows label="Matches" rows={matches} />}
      </Section>
      {tabs.length > 1 && <Segments choices={tabs} chosen={tab} choose={showTab} />}
      {tabs.length === 1 && tab === "declined" && <h4>{loaded.label}</h4>}
      {tab === tabs[0]?.[0] && loaded.before !== loaded.after && (
        <Patterns before={loaded.before} after={loaded.after} />
      )}
      {isMeasured(tab) && <Note>{listing?.summary}</Note>}
      <FilteredList label="Changes" state={list} listing={listing} open={open} empty={empty} />
    </>
  );
}

function AboutStep({ history: { steps, index }, doc }: { history: History; doc: string | null }) {
  const { summary, idle, options, note, verdict, reason } = steps[index];
  return (
    <>
      <p>{idle ? summary : signed(summary)}</p>
      {doc && <Note>{prose(doc)}</Note>}
      {steps.length === 1 && <Note>Step to a pass to see what it changes, and why.</Note>}
      {options && <p>{options}</p>}
      {note && <p>{note}</p>}
      {verdict && index > 0 && (
        <p class={verdict === "different" ? "problem" : "muted"}>
          <Verdict verdict={verdict} words={verdict} /> {reason}
        </p>
      )}
    </>
  );
}

type ChooserProps = { base: Base; others: NamedGraph[]; compare(base: Base): void };

function BaseChooser({ base, others, compare }: ChooserProps) {
  const { steps, index } = useApp().history;
  const choices = [null, ...[...steps.keys()].filter((at) => at !== index && at !== index - 1), ...others];
  const label = (choice: Base) =>
    typeof choice === "number"
      ? `step ${choice}: ${steps[choice].name}`
      : (choice?.label ?? (index ? "the step before" : "nothing"));
  const options = choices.map(label);
  const [chosen, choose] = [options.indexOf(label(base)), (at: number) => compare(choices[at])];
  return (
    <label class="against">
      <span class="muted">Compare with</span>
      <Select aria-label="Compare with" options={options} chosen={chosen} choose={choose} />
    </label>
  );
}
