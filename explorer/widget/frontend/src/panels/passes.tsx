/** The pass list: the steps made, and the passes still to run. */

import type { ComponentChild } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { App } from "../app";
import { ARROW_STEPS, classes, Field, Note, Section, Select, scrollWithin, Tool } from "../controls";
import { InSight, useAnswer, useApp, useEvent, useStateFor } from "../hooks";
import { count, duration } from "../words";
import { Checks, useNewFinding, VERDICT_MARKS, worstVerdict } from "./checks";
import { signed } from "./listing";
import { addPass, editPass } from "./pipeline";
import { Copyable, openPopup } from "./popup";
import { UpcomingPasses } from "./upcoming";

/** A longer list gets a filter, and numbers its steps. */
const MANY_STEPS = 30;

async function showPython(app: App): Promise<void> {
  const source = await app.busy(app.ask("python_source"));
  if (source) openPopup(app, "These steps in Python", () => <Copyable text={source} file="steps.py" />);
}

export function PassesPanel() {
  const app = useApp();
  const { index, steps, branches, branch } = app.history;
  const [filter, setFilter] = useState("");
  const [hidesIdle, setHidesIdle] = useState(true);
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const current = list.current?.querySelector('[aria-current="true"]');
    for (const row of [current?.nextElementSibling, current]) scrollWithin(list.current, row);
  }, [index, filter, useContext(InSight)]);
  useNewFinding();
  const verdict = worstVerdict(app.history);
  const toggleIdle = () => setHidesIdle(!hidesIdle);
  const options = branches.map((name, at) => `Branch ${at + 1}: ${name}`);
  const choose = (branch: number) => app.command("switch_branch", { branch });
  return (
    <>
      <div class="bar">
        <h4>Passes</h4>
        <Tool label="Hide idle passes" keys={["h"]} icon="funnel" run={toggleIdle} aria-pressed={hidesIdle} />
        {app.live && <Tool label="Show as Python" keys={["y"]} icon="code" run={() => showPython(app)} />}
        {app.live && branches.length > 1 && (
          <Select aria-label="Branch" chosen={branch} {...{ options, choose }} />
        )}
        {(steps.length > MANY_STEPS || filter) && (
          <Field label="Filter the passes" placeholder="Filter" value={filter} edit={setFilter} />
        )}
      </div>
      <div class="steps" ref={list} onKeyDown={focusByArrow}>
        {filter.trim() ? <FoundSteps filter={filter} /> : <Steps hidesIdle={hidesIdle} />}
        {app.live && <UpcomingPasses />}
        {app.live && <OwnPasses />}
      </div>
      <div class="foot">
        {app.live && (
          <Tool label="Add a pass" keys={["A"]} run={() => addPass(app)}>
            + Add
          </Tool>
        )}
        {(app.live || verdict) && (
          <Tool label="Verify" keys={["v"]} run={() => openPopup(app, "Verify", Checks)}>
            {verdict ?? "Verify"}
          </Tool>
        )}
      </div>
    </>
  );
}

function focusByArrow(event: KeyboardEvent): void {
  const by = ARROW_STEPS[event.key];
  if (event.altKey || !by) return;
  event.preventDefault();
  const stops = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>("button:not([role])")];
  const target = event.target as HTMLElement;
  stops[stops.indexOf((target.role ? target.nextSibling : target) as HTMLElement) + by]?.focus();
}

/** Those with each word in their name, scope or note. */
function FoundSteps({ filter }: { filter: string }) {
  const words = filter.toLowerCase().split(/\s+/);
  const found = [...useApp().history.steps.entries()].filter(([at, { name, scope = "", note }]) => {
    const text = `${name} ${scope} ${note ?? ""}`.toLowerCase();
    return String(at) === filter.trim() || words.every((word) => text.includes(word));
  });
  return found.length ? found.map(([at]) => <Step key={at} at={at} />) : <Note>No step matches.</Note>;
}

function Steps({ hidesIdle }: { hidesIdle: boolean }) {
  const { steps, index, idle, branch } = useApp().history;
  // The runs of idle passes that the user has opened, each by the step before it.
  const [opened, setOpened] = useStateFor<number[]>([branch, hidesIdle], []);
  // A trace has a step that changes nothing only where its tool ends a stage, and that is no idle pass.
  const isFolded = (at: number) => {
    const step = steps.at(at);
    return (
      step?.dull && step.summary === "no change" && at !== index && step.verdict !== "different" && !idle[at]
    );
  };
  const rows: ComponentChild[] = [];
  for (let at = 0; at < steps.length; at++) {
    const [start, isOpen] = [at, opened.includes(at)];
    const toggle = () => setOpened(isOpen ? opened.filter((each) => each !== start) : [...opened, start]);
    const fold = (key: string, size: number, time: string, title?: string) => (
      <button key={`${key} ${start}`} class="fold" title={title} aria-expanded={isOpen} onClick={toggle}>
        <span>{count(size)} idle</span>
        {time}
      </button>
    );
    rows.push(<Step key={at} at={at} />);
    const [traced, seconds] = idle[at] ?? [0, null];
    if (traced && hidesIdle) rows.push(fold("traced", traced, duration(seconds)));
    if (traced && (isOpen || !hidesIdle))
      rows.push(<TracedIdlePasses key={`idle ${branch} ${at}`} step={at} />);
    const run: number[] = [];
    while (hidesIdle && isFolded(at + 1)) run.push(++at);
    if (run.length) rows.push(fold("run", run.length, "", run.map((each) => steps[each].name).join("\n")));
    if (isOpen) rows.push(...run.map((each) => <Step key={each} at={each} />));
  }
  return rows;
}

function Step({ at }: { at: number }) {
  const app = useApp();
  const { steps, index } = app.history;
  const { name, summary, seconds, idle, verdict, reason, note, options, scope } = steps[at];
  const onClick = ({ shiftKey }: MouseEvent) => {
    if (!shiftKey || !app.live) return app.goto(at);
    app.compare(at);
    app.emit("panel", "Changes");
  };
  const lines = [
    `${at}. ${name}${options ? `(${options})` : ""}${scope ? ` on ${scope}` : ""}`,
    summary,
    note,
    verdict && `${verdict}: ${reason}`,
  ];
  const look = classes(
    "pass",
    idle && "idle",
    at > index && "undone",
    at === app.place && at !== index && "base",
    at === app.base && at !== index && "base",
  );
  return (
    <button
      class={look}
      aria-current={at === index}
      title={lines.filter(Boolean).join("\n")}
      onClick={onClick}
    >
      <i />
      <b>{name}</b>
      {verdict && at ? (
        <span class={`end ${verdict}`} role="img" aria-label={verdict}>
          {VERDICT_MARKS[verdict]}
        </span>
      ) : (
        !idle && <small class="end time">{duration(seconds) || (steps.length > MANY_STEPS && at)}</small>
      )}
      {scope && <small class="line">{scope}</small>}
      {summary && (summary !== "no change" || at === index) && (
        <small class="line">{idle ? summary : signed(summary)}</small>
      )}
      {(note || options) && <small class="line">{note ?? options}</small>}
    </button>
  );
}

/** Another tool's idle passes are no steps, and there can be hundreds: they are fetched when shown. */
function TracedIdlePasses({ step }: { step: number }) {
  const app = useApp();
  const [passes = []] = useAnswer(() => app.ask("idle_passes", { step }), [step]);
  return passes.map(([name, seconds]) => (
    <div class="pass idle" title={name}>
      <i />
      <b>{name}</b>
      <small class="end">{duration(seconds)}</small>
    </div>
  ));
}

function OwnPasses() {
  const app = useApp();
  const [names, setNames] = useState<string[]>([]);
  useEvent("own passes", setNames);
  // Without an answer the list only lacks the user's own passes.
  useAnswer(() => app.ask("follow_own_passes").catch(() => {}), [], { background: true });
  const row = (name: string) => (
    <button key={name} class="pass own" title={name} onClick={() => editPass(app, { name })}>
      <i>+</i>
      <b>{name}</b>
    </button>
  );
  return <Section title="Your passes">{names.map(row)}</Section>;
}
