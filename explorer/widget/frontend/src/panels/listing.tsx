/** A long list that can be filtered, and whose rows lead to the graph. */

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { App, Lit } from "../app";
import { chooseByArrow, classes, Field, Link, Note, type Parent, scrollWithin, Tail } from "../controls";
import { useApp, useRemembered, useStateFor } from "../hooks";
import type { Listing, Row } from "../messages";
import { count } from "../words";

export const MARKS = { added: "+", removed: "−", changed: "~", refined: "◆", conflict: "!" };
const PAGE = 100;
const FEW_ROWS = 8;
const LONGEST_LABEL = 60;

/** A light that goes out when another step is shown. */
export function spotlight(app: App, { label = "", ...lit }: Lit): void {
  const short = label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL)}…` : label;
  app.light({ ...lit, label: short, transient: true });
}

/** Light what a row is about, and move the camera there. */
export function visit(app: App, { title, nodes = [], values = [] }: Row): void {
  const targets = nodes.length
    ? nodes.map((node) => ({ node }))
    : values.slice(0, 1).map((value) => ({ value }));
  if (!targets.length) return;
  spotlight(app, { nodes, values, label: title });
  app.reveal(...targets);
}

/** Text such as "−3 +1" or "− Conv  + Gemm", each sign in its colour. */
export const signed = (text: string) =>
  text.split(/(?<=^| )(?=[−+~])|(?=, | \()/).map((part) => {
    const tone = Object.entries(MARKS).find(([, sign]) => sign === part[0])?.[0];
    return tone ? <span class={tone}>{part}</span> : part;
  });

export const RowContent = ({ mark, title, name, tag, detail, source, code, old, new: now }: Row) => (
  <>
    <div>
      {mark && <i class={mark}>{MARKS[mark]}</i>}
      <b>{title}</b>
      {!source && name && <Tail name={name} />}
      <small>{tag}</small>
    </div>
    {source && (
      <div>
        {detail && <small class="ops">{signed(detail)}</small>}
        {name && <Tail name={name} />}
      </div>
    )}
    {!source && detail && <small class="detail">{detail}</small>}
    {(old || now) && <small>{[old && <del>{old}</del>, now && <ins>{now}</ins>]}</small>}
    {source && <small class="source">{[source, code && <pre>{code}</pre>]}</small>}
  </>
);

interface RowsProps {
  label: string;
  rows: Row[];
  /** What a click does, if not to visit the row. */
  open?(row: Row, at: number): void;
  /** The chosen row and its setter, for a list that is also walked from outside. */
  cursor?: [number, (at: number) => void];
}

export function Rows({ label, rows, open, cursor }: RowsProps) {
  const [app, ownCursor] = [useApp(), useStateFor([rows.length], -1)];
  const [chosen, choose] = cursor ?? ownCursor;
  const list = useRef<HTMLDivElement>(null);
  const contents = useMemo(() => rows.map((row) => <RowContent {...row} />), [rows]);
  useLayoutEffect(
    () => scrollWithin(list.current?.closest(".panel"), list.current?.children[chosen]),
    [chosen],
  );
  const row = (row: Row, at: number) => {
    const onClick = () => [choose(at), open ? open(row, at) : visit(app, row)];
    const tabIndex = at === Math.max(chosen, 0) ? 0 : -1;
    return (
      <button class="row" role="option" aria-selected={at === chosen} tabIndex={tabIndex} onClick={onClick}>
        {contents[at]}
      </button>
    );
  };
  return (
    <div class="rows" role="listbox" aria-label={label} ref={list} onKeyDown={chooseByArrow}>
      {rows.map(row)}
    </div>
  );
}

export type ListState = ReturnType<typeof useListState>;

/** The filter, and how far the user has come. A new subject starts from the top, under the same filter. */
export function useListState(name: string, subject: unknown[]) {
  const [filter, setFilter] = useRemembered(`filter of ${name}`, "");
  const [most, setMost] = useStateFor([...subject, filter], PAGE);
  const cursor = useStateFor([...subject, filter], -1);
  return { filter, setFilter, text: filter.trim(), most, showMore: () => setMost(3 * most), cursor };
}

interface ListProps extends Parent<Pick<RowsProps, "label" | "open">> {
  state: ListState;
  listing?: Listing;
  /** What to say if there are no rows. */
  empty: string;
  /** The children, which stand beside the filter, leave rows out too. */
  isNarrowed?: boolean;
}

export function FilteredList({ label, open, state, listing, empty, isNarrowed, children }: ListProps) {
  const { rows = [], total = 0, cut } = listing ?? {};
  const isFiltered = isNarrowed || !!state.filter;
  return (
    <>
      <div class="filters">
        <Field
          class={classes("filter", !isFiltered && total <= FEW_ROWS && "needless")}
          type="search"
          label={`Filter ${label.toLowerCase()}`}
          placeholder="Filter"
          value={state.filter}
          edit={state.setFilter}
        />
        {children}
      </div>
      <Rows label={label} rows={rows} open={open} cursor={state.cursor} />
      <Note>
        {listing && !total && (isFiltered ? "Nothing matches." : empty)}
        {total > rows.length && <Link onClick={state.showMore}>Show more of {count(total)}</Link>}
        {total === rows.length && cut && ` This page has the first ${count(cut[0])} of ${count(cut[1])}.`}
      </Note>
    </>
  );
}
