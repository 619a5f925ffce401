/** The graph's area: the canvas, and what floats over it. */

import type { App, Mode } from "./app";
import { CLOSE_ICON, fill, h, icon, iconButton } from "./dom";
import { centre } from "./graph/geometry";
import { handleKeyboard } from "./graph/keyboard";
import { hitAt } from "./graph/locate";
import { minimap } from "./graph/minimap";
import { handlePointer } from "./graph/pointer";
import { followVariables } from "./graph/variables";
import type { GraphView } from "./graph/view";

const MODES: Mode[] = ["before", "diff", "after"];

export function stage(app: App, view: GraphView, ...extras: HTMLElement[]): HTMLElement {
  handleKeyboard(app, view);
  followVariables(app, view);
  const { canvas, halo } = view.viewport;
  return h(
    "div.stage",
    {},
    canvas,
    halo,
    h("div.top", {}, breadcrumbs(app, view), chips(app)),
    h("div.bottom", {}, extras, modes(app), idleNotice(app)),
    minimap(view),
    message(app),
    handlePointer(app, view),
  );
}

const showsNoChange = (app: App): boolean => !!app.step.idle && app.base === null && !app.region;

/** A step that leaves the graph as it was says so, or its click would seem to have been lost. */
function idleNotice(app: App): HTMLElement {
  const element = h("div.notice", { role: "status" });
  const update = () => {
    const { name, skipped, summary } = app.step;
    element.hidden = !showsNoChange(app);
    const outcome = skipped ? `was skipped: ${skipped}` : `made ${summary}`;
    const title = "Go past the passes that change nothing (N)";
    fill(
      element,
      h("span", {}, h("b", {}, name), ` ${outcome}.`),
      app.hasNext && h("button.link", { onclick: () => app.nextChange(), title }, "To the next change ›"),
    );
  };
  app.on("history", update);
  app.on("frame", update);
  update();
  return element;
}

/** The groups around the selection, or around the middle of the view. */
function breadcrumbs(app: App, view: GraphView): HTMLElement {
  const element = h("nav.crumbs", { "aria-label": "Place in the graph", hidden: true });
  let shown = "";
  view.afterPaint.push(() => {
    if (!view.root) return;
    const [selected, { area }] = [view.selectedBox(), view.viewport];
    const [x, y] = centre(selected ?? area);
    const { around } = hitAt(view.root, x, y, 0, app.mode);
    // While their titles are in view, the groups speak for themselves.
    const lost = selected || around.some((group) => group.x < area.x || group.y < area.y);
    const groups = lost ? around.map(({ box }) => box) : [];
    const path = groups.map((box) => box.title).join("/");
    if (path === shown) return;
    shown = path;
    element.hidden = !groups.length;
    const crumb = (title: string, key?: string) => h("button", { onclick: () => view.fit(key) }, title);
    fill(
      element,
      crumb("graph"),
      groups.slice(-5).map((box) => crumb(box.title, box.group)),
    );
  });
  return element;
}

/** What narrows or marks the picture, each with a way out. */
function chips(app: App): HTMLElement {
  const element = h("div.chips");
  const chip = (label: string | false | undefined, onclick: () => void) =>
    label && h("button.chip", { onclick, "aria-label": `Dismiss: ${label}` }, label, icon(CLOSE_ICON));
  const update = () => {
    const { base, history } = app;
    const other = typeof base === "number" ? base !== history.index && `step ${base}` : base?.label;
    fill(
      element,
      chip(app.region?.label, () => app.isolate(null)),
      chip(app.lit?.label, () => app.light(null)),
      chip(other && `Compared with ${other}`, () => app.compare(null)),
    );
  };
  app.on("look", update);
  app.on("frame", update);
  return element;
}

function modes(app: App): HTMLElement {
  const buttons = MODES.map((mode) => {
    const label = mode === "diff" ? "Show the diff" : `Show the graph ${mode} the step`;
    const run = () => {
      if (app.base === app.history.index) app.compare(null);
      app.setMode(mode);
    };
    app.action({ label, keys: [mode[0]], run });
    return h("button", { onclick: run, "aria-label": label, title: `${label} (${mode[0]})` }, mode);
  });
  // An exported page has this layout for its last step only.
  const canTidy = () => app.live || app.history.index === app.history.steps.length - 1;
  const label = "Lay out the result alone";
  const run = () => canTidy() && app.compare(app.history.index);
  app.action({ label, keys: ["t"], run });
  const tidy = h("button", { onclick: run, "aria-label": label, title: `${label} (t)` }, "tidy");
  const element = h("div.segments", { role: "group" }, buttons, tidy);
  const update = () => {
    const tidied = app.base === app.history.index;
    element.hidden = (!app.history.index && app.base === null) || !!app.region || showsNoChange(app);
    for (const [at, button] of buttons.entries())
      button.ariaPressed = String(!tidied && app.mode === MODES[at]);
    tidy.ariaPressed = String(tidied);
    tidy.hidden = !canTidy();
  };
  app.on("look", update);
  app.on("frame", update);
  app.on("history", update);
  update();
  return element;
}

function message(app: App): HTMLElement {
  const element = h("div.message", { role: "alert", hidden: true });
  const dismiss = () => {
    element.hidden = true;
  };
  app.on("message", (text) => {
    fill(element, h("span", {}, text), iconButton("Dismiss", CLOSE_ICON, dismiss));
    element.hidden = !text;
  });
  app.on("frame", dismiss);
  return element;
}
