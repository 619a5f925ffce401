/** The graph or the step's diff as text, under the picture. Only the lines in view are fetched and drawn. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { App } from "../app";
import { ARROW_STEPS, classes, IconButton } from "../controls";
import { useAnswer, useApp, useEvent, useStateFor } from "../hooks";
import type { Target } from "../messages";
import { MARKS } from "../panels/listing";
import { count, plural } from "../words";
import { type Entry, type Line, Lines, targetOf } from "./lines";
import { coloured, compared } from "./tokens";

const LINE_HEIGHT = 18;
const SPARE = 20; // Lines drawn beyond each edge.
const UNFOLDED = 200; // Lines that one click brings out.

async function loadLines(app: App, graphs: { before: number; after: number }): Promise<Lines> {
  return new Lines(graphs, await app.ask("text_outline", graphs));
}

export function TextView({ close }: { close(): void }) {
  const app = useApp();
  const before = app.mode === "after" ? app.after : app.before;
  const after = app.mode === "before" ? app.before : app.after;
  const [lines] = useAnswer(() => loadLines(app, { before, after }), [before, after]);
  const [isFolded, setFolded] = useState(true);
  const [hasWholeNames, setWholeNames] = useState(false);
  const toggle = (label: string, checked: boolean, set: (checked: boolean) => void) => (
    <label>
      <input type="checkbox" checked={checked} onChange={() => set(!checked)} />
      {label}
    </label>
  );
  const changes = lines?.changes ? `, ${count(lines.changes)} changed` : "";
  return (
    <section class={classes("text", hasWholeNames && "whole-names")} aria-label="Text">
      <div class="bar">
        <h4>Text</h4>
        <small>{lines && plural(lines.all.length, "line") + changes}</small>
        {changes && toggle("Changes only", isFolded, setFolded)}
        {toggle("Whole names", hasWholeNames, setWholeNames)}
        <IconButton label="Close the text" icon="close" onClick={close} />
      </div>
      {lines && <Sheet lines={lines} isFolded={isFolded && lines.changes > 0} />}
    </section>
  );
}

function Sheet({ lines, isFolded }: { lines: Lines; isFolded: boolean }) {
  const app = useApp();
  const frame = useRef<HTMLDivElement>(null);
  const [[first, last], setWindow] = useState([0, 3 * SPARE]);
  const [unfolded, setUnfolded] = useStateFor<[number, number][]>([lines], []);
  // What the picture was last sent to, if that was after the last selection: a pattern's place, say.
  const [visited, setVisited] = useStateFor<Target | null>([lines, app.selection], null);
  useEvent("reveal", ([target]) => setVisited(target ?? null));
  const find = async (target: Target | null) => (target ? lines.find(app, target) : -1);
  const node = app.selection ? undefined : app.lit?.nodes?.[0];
  const sought = visited ?? (node === undefined ? null : { node });
  const locate = async () => ({ lines, chosen: await find(app.selection), seen: await find(sought) });
  const [found] = useAnswer(locate, [lines, app.selection, visited, node]);
  const { chosen = -1, seen = -1 } = found?.lines === lines ? found : {};
  const entries = useMemo(() => {
    const isKept = (at: number) => unfolded.some(([from, to]) => from <= at && at < to);
    return isFolded
      ? lines.folded((at) => at === chosen || at === seen || isKept(at))
      : [...lines.all.keys()];
  }, [lines, isFolded, unfolded, isFolded && chosen, isFolded && seen]);

  const measure = () => {
    const { scrollTop, clientHeight } = frame.current as HTMLElement;
    const from = Math.max(Math.floor(scrollTop / LINE_HEIGHT / SPARE) - 1, 0) * SPARE;
    const to = from + Math.ceil(clientHeight / LINE_HEIGHT) + 3 * SPARE;
    setWindow((old) => (old[0] === from && old[1] === to ? old : [from, to]));
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    observer.observe(frame.current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    const view = frame.current as HTMLElement;
    const at = [seen, chosen].find((each) => each >= 0);
    const isNew = found?.lines !== lines;
    const wanted = at ?? (isNew || !app.selection ? lines.firstChange : -1);
    const top = entries.indexOf(wanted) * LINE_HEIGHT;
    const isInView = top >= view.scrollTop && top + LINE_HEIGHT <= view.scrollTop + view.clientHeight;
    if (top >= 0 && !isInView) view.scrollTop = top - view.clientHeight / 3;
    measure();
  }, [lines, isFolded, chosen, seen]);

  const shown = entries.slice(first, last);
  const missing = shown.flatMap((entry) => (typeof entry === "number" ? lines.all[entry] : []));
  const wordless = missing.filter(({ words }) => !words);
  useAnswer(wordless.length > 0 && (() => lines.fetch(app, wordless)), [entries, first, last]);

  const choose = (line: Line) => {
    const target = targetOf(line);
    if (target) app.show(target);
    return target;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const by = ARROW_STEPS[event.key];
    if (!by || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    const top = Math.floor((frame.current as HTMLElement).scrollTop / LINE_HEIGHT);
    for (let at = chosen < 0 ? top : entries.indexOf(chosen) + by; at in entries; at += by) {
      const entry = entries[at];
      if (typeof entry === "number" && choose(lines.all[entry])) return;
    }
  };
  const lit = useMemo(() => new Set(app.lit?.nodes), [app.lit]);
  const row = (entry: Entry) => {
    if (typeof entry !== "number") {
      const [from, to] = entry;
      // The first fold opens towards the change below it.
      const some: [number, number] = from ? [from, from + UNFOLDED] : [to - UNFOLDED, to];
      return (
        <button
          key={`fold ${from}`}
          class="gap"
          tabIndex={-1}
          onClick={() => setUnfolded([...unfolded, some])}
        >
          <span>{plural(to - from, "unchanged line")}</span>
        </button>
      );
    }
    const line = lines.all[entry];
    const { kind, key, mark, depth, words = [null, null] } = line;
    return (
      <div
        key={entry}
        class={classes("line", mark && `is-${mark}`, kind === "node" && lit.has(key) && "is-lit")}
        role="option"
        tabIndex={-1}
        aria-selected={entry === chosen}
        // A drag that marks text to be copied is no choice.
        onClick={() => getSelection()?.isCollapsed !== false && choose(line)}
      >
        <i class={mark}>{mark && MARKS[mark]}</i>
        {"  ".repeat(depth)}
        <Words after={words[0]} before={words[1]} />
      </div>
    );
  };
  return (
    <div
      class="sheet"
      role="listbox"
      aria-label="Lines"
      tabIndex={0}
      ref={frame}
      onScroll={measure}
      {...{ onKeyDown }}
    >
      <div
        style={{
          height: `${entries.length * LINE_HEIGHT}px`,
          paddingTop: `${Math.min(first, entries.length) * LINE_HEIGHT}px`,
        }}
      >
        {shown.map(row)}
      </div>
    </div>
  );
}

function Words({ after, before }: { after: string | null; before: string | null }) {
  return useMemo(
    () => (after && before ? compared(before, after) : coloured(after ?? before ?? "")),
    [after, before],
  );
}
