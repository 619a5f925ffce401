/** The graph's area: the canvas, and what floats over it. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { App, Mode } from "./app";
import { Icon, Link, type Parent, Tool } from "./controls";
import { centre } from "./graph/geometry";
import { handleKeyboard } from "./graph/keyboard";
import { hitAt } from "./graph/locate";
import { minimap } from "./graph/minimap";
import { handlePointer } from "./graph/pointer";
import { followVariables } from "./graph/variables";
import { useApp, useView } from "./hooks";
import { Glance } from "./panels/glance";
import { Message } from "./panels/output";
import { FoldSwitch } from "./panels/quantized";
import { RewriteTools } from "./panels/rewrites";
import { TraceEnding } from "./trace-ending";

const MODES: Mode[] = ["before", "diff", "after"];

export function Stage({ children }: Parent) {
  const [app, view] = [useApp(), useView()];
  const drawing = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    handleKeyboard(app, view);
    followVariables(app, view);
    drawing.current?.append(
      view.viewport.canvas,
      view.viewport.halo,
      minimap(view),
      handlePointer(app, view),
    );
  }, []);
  const { base, history } = app;
  const other = typeof base === "number" ? base !== history.index && `step ${base}` : base?.label;
  return (
    <div class="stage">
      <div class="drawing" ref={drawing} />
      <div class="top">
        <Breadcrumbs />
        <div class="chips">
          {app.region && <Chip label={app.region.label} dismiss={() => app.isolate(null)} />}
          {app.lit?.label && <Chip label={app.lit.label} dismiss={() => app.light(null)} />}
          {other && <Chip label={`Compared with ${other}`} dismiss={() => app.compare(null)} />}
        </div>
      </div>
      <div class="bottom">
        <Glance />
        <div class="step-tools">
          <Modes />
          <RewriteTools />
          <FoldSwitch />
        </div>
        <IdleNotice />
        <TraceEnding />
      </div>
      <Message />
      {children}
    </div>
  );
}

/** What narrows or marks the picture, with a way out. */
const Chip = ({ label, dismiss }: { label: string; dismiss(): void }) => (
  <button class="chip" aria-label={`Dismiss: ${label}`} onClick={dismiss}>
    {label}
    <Icon name="close" />
  </button>
);

const showsNoChange = (app: App): boolean => !!app.step.idle && app.base === null && !app.region;

/** A step that leaves the graph as it was says so, or its click would seem to have been lost. */
function IdleNotice() {
  const app = useApp();
  const { name, skipped, summary } = app.step;
  return (
    <div class="notice floating" role="status" hidden={!showsNoChange(app)}>
      <span>
        <b>{name}</b> {skipped ? `was skipped: ${skipped}` : `made ${summary}`}.
      </span>
      <Link
        hidden={!app.hasNext}
        title="Go past the passes that change nothing (n)"
        onClick={() => app.next()}
      >
        To the next change ›
      </Link>
    </div>
  );
}

/** The groups around the selection, or around the middle of the view. */
function Breadcrumbs() {
  const [app, view] = [useApp(), useView()];
  const [groups, setGroups] = useState<{ title?: string; group?: string }[]>([]);
  useLayoutEffect(() => {
    const path = (boxes: typeof groups) => boxes.map(({ group, title }) => `${group} ${title}`).join();
    view.afterPaint.push(() => {
      if (!view.root) return;
      const [selected, { area }] = [view.selectedBox(), view.viewport];
      const { around } = hitAt(view.root, ...centre(selected ?? area), 0, app.mode);
      // While their titles are in view, the groups speak for themselves.
      const isLost = selected || around.some((group) => group.x < area.x || group.y < area.y);
      const now = isLost ? around.map(({ box }) => box) : [];
      setGroups((old) => (path(old) === path(now) ? old : now));
    });
  }, []);
  return (
    <nav class="crumbs" aria-label="Place in the graph" hidden={!groups.length}>
      {[{ title: "graph", group: "" }, ...groups.slice(-5)].map(({ title, group }) => (
        <button onClick={() => view.fit(group)}>{title}</button>
      ))}
    </nav>
  );
}

function Modes() {
  const app = useApp();
  const { index, steps } = app.history;
  const isTidied = app.base === index;
  // An exported page has this layout for its last step only.
  const canTidy = app.live || index === steps.length - 1;
  const tidy = () => canTidy && app.compare(index);
  const button = (mode: Mode) => {
    const label = mode === "diff" ? "Show the diff" : `Show the graph ${mode} the step`;
    const run = () => {
      if (isTidied) app.compare(null);
      app.setMode(mode);
    };
    return (
      <Tool label={label} keys={[mode[0]]} run={run} aria-pressed={!isTidied && app.mode === mode}>
        {mode}
      </Tool>
    );
  };
  return (
    <div
      class="segments"
      role="group"
      hidden={(!index && app.base === null) || !!app.region || showsNoChange(app)}
    >
      {MODES.map(button)}
      <Tool
        label="Lay out the result alone"
        keys={["t"]}
        run={tidy}
        aria-pressed={isTidied}
        hidden={!canTidy}
      >
        tidy
      </Tool>
    </div>
  );
}
