/** The legend of short names: those on screen in a line, and all of them on a card, to rename. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Field, IconButton, Link } from "./controls";
import { meanings, namesIn } from "./graph/names";
import { labelsInView, useOnScreen } from "./graph/on-screen";
import { useAnswer, useApp, useDismissal, useFocusLeaving, useStateFor, useView } from "./hooks";
import type { SymbolLegend } from "./messages";
import { count } from "./words";

type Entry = SymbolLegend["entries"][number];

const LIKELY = "one batch, one length";
const MOST_ON_A_CARD = 300;
const ONLY_DISPLAYED = "It changes what is displayed. No pass relies on it.";

export function Symbols() {
  const [app, view] = [useApp(), useView()];
  const { before, after, live } = app;
  const { symbolic } = app.history;
  const [legend] = useAnswer(symbolic && (() => app.ask("symbol_legend", { before, after })), [
    before,
    after,
  ]);
  const [likely = []] = useAnswer(
    symbolic && live && (() => app.ask("likely_equalities", { graph: app.step.graph })),
    [app.step.graph],
    { background: true },
  );
  const { entries = [], assumed = [], is_own } = legend ?? {};
  useLayoutEffect(() => void meanings.set(view, new Map(entries)), [legend]);
  const [seen, setSeen] = useState("");
  const [isAnyOpen, setAnyOpen] = useState(false);
  useOnScreen(() => {
    const labels = symbolic ? [...labelsInView(view)] : [];
    setSeen(
      namesIn(view, labels)
        .map(([name]) => name)
        .join(" "),
    );
    setAnyOpen(labels.some((label) => label.includes("?")));
  }, [legend]);
  /** The name whose field has the focus; empty for none, and null while the card is closed. */
  const [opened, open] = useState<string | null>(null);
  const strip = useRef<HTMLDivElement>(null);
  useFocusLeaving([strip], () => open(null));
  useDismissal(opened !== null, () => [open(null), app.focus()]);
  if (!symbolic) return null;

  const assume = (likely: boolean) => app.command("assume", { likely });
  const onScreen = new Set(seen.split(" "));
  // A name that is the file's own needs no explaining.
  const explained = entries.filter(([name, meaning]) => name !== meaning);
  const shown = explained.filter(([name]) => onScreen.has(name));
  const entry = ([name, meaning]: Entry) => (
    <button key={name} title={live ? `Rename ${name}` : undefined} onClick={() => open(name)}>
      <b>{name}</b> <span class="muted">{meaning}</span>
    </button>
  );
  return (
    <div class="symbols" role="group" aria-label="Symbols" ref={strip}>
      <div class="names">
        {(shown.length ? shown : explained.slice(0, 3)).map(entry)}
        {legend && !entries.length && (
          <span class="muted">
            {isAnyOpen ? "? is a size that the file leaves open" : "No symbols at this step"}
          </span>
        )}
      </div>
      {assumed.length > 0 ? (
        <span class="assumed" title={[...assumed, ONLY_DISPLAYED].join("\n")}>
          <button onClick={() => open("")}>Assumed: {is_own ? assumed.join(", ") : LIKELY}</button>
          {live && <IconButton label="Stop assuming" icon="close" onClick={() => assume(false)} />}
        </span>
      ) : (
        likely.length > 0 && (
          <button class="offer" title={[...likely, ONLY_DISPLAYED].join("\n")} onClick={() => assume(true)}>
            Assume {LIKELY}
          </button>
        )
      )}
      <Link
        hidden={!entries.length}
        aria-label="All symbols"
        aria-expanded={opened !== null}
        onClick={() => open(opened === null ? "" : null)}
      >
        All {count(entries.length)}
      </Link>
      {opened !== null && <Card {...{ entries, assumed, opened }} />}
    </div>
  );
}

function Card({ entries, assumed, opened }: Omit<SymbolLegend, "is_own"> & { opened: string }) {
  const { live } = useApp();
  const card = useRef<HTMLDivElement>(null);
  const [filter, setFilter] = useState("");
  useLayoutEffect(() => {
    const fields = [...(card.current?.querySelectorAll("input") ?? [])];
    const field = fields.find(({ name }) => name && name === opened);
    field?.focus();
    field?.select();
  }, [opened]);
  const wanted = filter.trim().toLowerCase();
  const listed = entries
    .map((entry, at) => ({ entry, at }))
    .filter(({ entry }) => entry.join(" ").toLowerCase().includes(wanted))
    .filter(({ entry }, at) => at < MOST_ON_A_CARD || entry[0] === opened);
  return (
    <div class="card floating" role="dialog" aria-label="Names of sizes" tabIndex={-1} ref={card}>
      {assumed.length > 0 && (
        <>
          <h4>Assumed, not proven</h4>
          {assumed.map((line) => (
            <p>{line}</p>
          ))}
          <small>{ONLY_DISPLAYED}</small>
        </>
      )}
      <h4>Names of sizes</h4>
      {entries.length > MOST_ON_A_CARD && (
        <Field class="filter" label="Filter the names" placeholder="Filter" value={filter} edit={setFilter} />
      )}
      {listed.map(({ entry, at }) => (
        <NameField key={at} name={entry[0]} meaning={entry[1]} />
      ))}
      {live && <small>Type a name, and Enter. An empty one brings the first back.</small>}
    </div>
  );
}

function NameField({ name, meaning }: { name: string; meaning: string }) {
  const app = useApp();
  const [text, setText] = useStateFor([name], name);
  const sent = useRef<string | null>(null);
  async function apply(): Promise<void> {
    if (text === name || text === sent.current) return;
    sent.current = text;
    const isRenamed = await app.command("rename_size", { name, new: text });
    sent.current = null;
    if (!isRenamed || !text.trim()) setText(name);
  }
  function onKeyDown({ key, isComposing }: KeyboardEvent): void {
    if (key === "Enter" && !isComposing) apply();
  }
  return (
    <label>
      {app.live ? (
        <Field label={`Name of ${meaning}`} name={name} value={text} edit={setText} onKeyDown={onKeyDown} />
      ) : (
        <b>{name}</b>
      )}
      <span>{meaning}</span>
    </label>
  );
}
