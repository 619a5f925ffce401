/** The search box, and its results as a tree of scopes. */

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Lit } from "./app";
import { Fact, Field, Note } from "./controls";
import {
  useAction,
  useAnswer,
  useApp,
  useDismissal,
  useEvent,
  useFocusLeaving,
  useMoves,
  useRemembered,
  useStateFor,
} from "./hooks";
import type { Hit } from "./messages";
import { count, plural } from "./words";

type Search = ReturnType<typeof useSearch>;

const OPEN_UP_TO = 40; // Hits; with more, scopes start folded.

const EXAMPLES = [
  ["attention", "in a name, op or module"],
  ["op:Conv*", "* is any text"],
  ["class:Linear", "a module's class"],
  ["scope:layer.3", "part of a module's path"],
  ["dtype:f16", "element type"],
  ["shape:1x3x*", "a shape, or one dim"],
  ["f32[1, 3, *]", "a type, as panels print it"],
  ["strides=[2, 2]", "an attribute"],
  ["strides=2", "any of its elements"],
  ["dynamic", "also constant, problem"],
  ["-op:Add", "leave out"],
];

/** What the box and the results share. The hits are lit, and putting that light out ends the search. */
export function useSearch() {
  const app = useApp();
  const [text, setText] = useRemembered("search", "");
  const [isOpen, setOpen] = useState(false);
  const [box, results] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const lit = useRef<Lit | null>(null);
  const [query, graph] = [text.trim(), app.after];
  const [found, isCurrent] = useAnswer(async () => {
    const answer = query && (await app.busy(app.ask("search", { graph, query })));
    return { query, nodes: [], listed: [], is_aside: false, ...(answer || {}) };
  }, [query, query && graph]);
  const [current, setCurrent] = useStateFor<number | null>([query], null);

  useLayoutEffect(() => {
    const old = lit.current;
    lit.current = found?.query
      ? { nodes: found.nodes, label: `${query}: ${plural(found.nodes.length, "node")}` }
      : null;
    if (lit.current || (old && app.lit === old)) app.light(lit.current);
  }, [found]);
  useEvent("look", () => {
    if (!lit.current || app.lit === lit.current) return;
    lit.current = null;
    setText("");
  });
  useFocusLeaving([box, results], () => setOpen(false));
  useDismissal(isOpen, () => app.focus());
  const show = (node: number) => {
    setCurrent(node);
    app.show({ node });
  };
  const walk = useMoves(isCurrent, (by) => {
    const nodes = found?.nodes ?? [];
    const from = current === null ? (by > 0 ? -1 : 0) : nodes.indexOf(current);
    if (nodes.length) show(nodes.at((from + by) % nodes.length) as number);
  });
  const hits = found?.query ? found.nodes : null;
  const at = useMemo(() => (current === null ? -1 : (hits?.indexOf(current) ?? -1)), [hits, current]);
  const place = hits && at >= 0 ? `${count(at + 1)} of ${count(hits.length)}` : "";
  return { place, text, setText, isOpen, setOpen, box, results, found, current, show, walk };
}

export function SearchBox({ text, setText, setOpen, box, walk, place }: Search) {
  const input = () => box.current?.querySelector("input");
  useEvent("search", (query) => {
    setText(query);
    input()?.focus();
  });
  useAction("Search", ["/"], () => [input()?.focus(), input()?.select()]);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    walk(event.shiftKey ? -1 : 1);
  };
  return (
    <div class="search" ref={box} onKeyDown={onKeyDown} onFocusIn={() => setOpen(true)}>
      <Field
        type="search"
        label="Search"
        placeholder="Search  /"
        value={text}
        edit={setText}
        style={`--letters: ${place.length}`}
      />
      {place && (
        <small class="place" role="status">
          {place}
        </small>
      )}
    </div>
  );
}

export function SearchResults({ isOpen, results, found, current, show }: Search) {
  const { query = "", nodes = [], listed = [], is_aside } = found ?? {};
  useLayoutEffect(() => {
    results.current?.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }, [current]);

  function branches(hits: Hit[], depth: number): ComponentChildren[] {
    const leaf = ([node, op, name, scope]: Hit) => (
      <button
        key={node}
        data-node={node}
        aria-current={node === current}
        title={[...scope, name].join(" › ")}
        onClick={() => show(node)}
      >
        {op}
        <small>{[...scope.slice(depth), name].join("/")}</small>
      </button>
    );
    return [...Map.groupBy(hits, (hit) => hit[3].at(depth))].flatMap(([scope, inner]) => {
      if (scope === undefined || inner.length === 1) return inner.map(leaf);
      let end = depth + 1;
      while (inner.every((hit) => hit[3][end] !== undefined && hit[3][end] === inner[0][3][end])) end++;
      return (
        <details
          key={scope}
          open={
            listed.length <= OPEN_UP_TO ||
            inner.length === listed.length ||
            inner.some(([node]) => node === current)
          }
        >
          <summary>
            {inner[0][3].slice(depth, end).join("/")}
            <small>{count(inner.length)}</small>
          </summary>
          {branches(inner, end)}
        </details>
      );
    });
  }
  const tree = useMemo(() => <div key={query}>{branches(listed, 0)}</div>, [found, current]);
  const examples = EXAMPLES.map(([example, meaning]) => <Fact name={example}>{meaning}</Fact>);
  return (
    <div
      class="results floating"
      ref={results}
      hidden={!isOpen}
      role="region"
      aria-label="Search results"
      tabIndex={-1}
    >
      {query && (
        <Note>
          {listed.length < nodes.length && `The first ${count(listed.length)} of `}
          {plural(nodes.length, "node")}
          {nodes.length > 0 && " · Enter goes to the next"}
        </Note>
      )}
      {is_aside && (
        <p class="muted">
          <span class="tag aside">inferred</span> Types are inferred on the side.
        </p>
      )}
      {nodes.length ? tree : isOpen && <dl>{examples}</dl>}
    </div>
  );
}
