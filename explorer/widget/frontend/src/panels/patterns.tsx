/** A step's changes by pattern: a small picture of each, and a walk through the places where it was found. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { App } from "../app";
import { IconButton, Link, Tail } from "../controls";
import { useAnswer, useApp, useStateFor, useView } from "../hooks";
import type { PatternCard, PatternCards, Sketch } from "../messages";
import { count, plural } from "../words";
import { visit } from "./listing";

const FIRST_CARDS = 4;
const PLACES_AHEAD = 200;

type Graphs = { before: number; after: number };

/** An exported page has them for its steps, and for the last against the first. */
export function usePatterns({ before, after }: Graphs, background = false) {
  const [app, view] = [useApp(), useView()];
  async function load(): Promise<PatternCards | undefined> {
    if (before === after) return;
    await view.drawn();
    const asked = app.ask("pattern_cards", { before, after });
    return app.live ? asked : asked.catch(() => undefined);
  }
  const [found, isCurrent] = useAnswer(load, [before, after], { background: background && app.live });
  return { cards: [], total: 0, ...found, isCurrent };
}

/** `walk(pattern, by)` goes to a pattern's first place, or on from the one that is shown. */
export function useWalk(app: App, graphs: Graphs, cards: PatternCard[]) {
  const { before, after } = graphs;
  const [place, setPlace] = useStateFor([before, after], { pattern: -1, at: 0 });
  const { pattern, at } = place;
  const most = (Math.floor(at / PLACES_AHEAD) + 1) * PLACES_AHEAD;
  const load = pattern >= 0 && (() => app.ask("pattern_places", { ...graphs, pattern, most }));
  const [listing, isCurrent] = useAnswer(load, [before, after, pattern, most]);
  const reach = (isCurrent && listing?.total) || cards[pattern]?.count;
  const row = isCurrent ? listing?.rows[at] : undefined;
  const latest = useRef(place);
  latest.current = place;
  useLayoutEffect(() => {
    const { count: total, title } = cards[pattern] ?? {};
    if (row) visit(app, { ...row, title: `${count(at + 1)} of ${count(total)} · ${title}` });
  }, [row, place]);
  const walk = (to: number, by: number) => {
    const { pattern, at } = latest.current;
    latest.current = { pattern: to, at: to === pattern ? (at + by + reach) % reach : 0 };
    setPlace(latest.current);
  };
  return { pattern, at, row, walk };
}

export function Patterns(graphs: Graphs) {
  const app = useApp();
  const { cards, total, isCurrent } = usePatterns(graphs);
  const [most, setMost] = useStateFor([graphs.before, graphs.after], FIRST_CARDS);
  const { pattern, at, row, walk } = useWalk(app, graphs, cards);
  const shown = cards.slice(0, cards.length === most + 1 ? undefined : most);
  const card = ({ title, count: times, reason, before, after }: PatternCard, number: number) => (
    <div class="pattern" role="listitem" aria-current={number === pattern}>
      <button title={times > 1 ? "Go to the next of these" : "Go there"} onClick={() => walk(number, 1)}>
        <div class="heading">
          <b>{title}</b>
          <span class="times">×{count(times)}</span>
        </div>
        <div class="sketches" aria-hidden="true">
          <Side {...before} />
          <span class="arrow">→</span>
          <Side {...after} />
        </div>
        {reason && <small>{(number === pattern && row?.title) || reason}</small>}
      </button>
      {number === pattern && (
        <div class="walk">
          <Tail name={row?.name ?? ""} />
          <small>{`${count(at + 1)} of ${count(times)}`}</small>
          <IconButton label="Previous place" icon="up" hidden={times < 2} onClick={() => walk(number, -1)} />
          <IconButton label="Next place" icon="down" hidden={times < 2} onClick={() => walk(number, 1)} />
        </div>
      )}
    </div>
  );
  const rest = plural(total - shown.length, "more pattern");
  if (!total) return null;
  return (
    <>
      <div class="patterns" role="list" aria-label="Patterns" inert={!isCurrent}>
        {shown.map(card)}
        {shown.length < cards.length && <Link onClick={() => setMost(4 * most)}>{rest}</Link>}
        {shown.length === cards.length && total > shown.length && <small>{rest} are rarer.</small>}
      </div>
      <h4>One by one</h4>
    </>
  );
}

/** Neighbours are joined directly, and the others by an arc at the side. */
function Side({ boxes, links }: Sketch) {
  const arcs = links.filter(([from, to]) => to > from + 1);
  const isFed = (at: number) => links.some(([from, to]) => to === at && from === at - 1);
  const reach = ([from, to]: number[]) => Math.min(2 + 2 * (to - from), 12);
  return (
    <div
      class={boxes.length ? "sketch" : "sketch wire"}
      style={{ marginLeft: `${Math.max(0, ...arcs.map(reach))}px` }}
    >
      {boxes.map(({ text, look }, at) => (
        <span
          class={look === "words" ? look : `box is-${look}`}
          data-fed={isFed(at) || undefined}
          style={{ gridRow: at + 1 }}
        >
          {text}
        </span>
      ))}
      {arcs.map((arc) => (
        <i style={{ gridRow: `${arc[0] + 1} / ${arc[1] + 2}`, "--reach": `${reach(arc)}px` }} />
      ))}
    </div>
  );
}
