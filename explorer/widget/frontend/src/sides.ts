/** The panels on either side of the graph, which fold away. */

import type { App, Panel } from "./app";
import { h } from "./dom";
import { tool } from "./toolbar";

// Below these widths of the page, a side starts folded.
const ROOMY = { left: 640, right: 880 };
const ROOM_FOR_BOTH = 860;
const ICONS = { left: "M2 3h12v10H2zM6 3v10", right: "M2 3h12v10H2zM10 3v10" };

export function side(app: App, which: Panel["side"], panels: Panel[]): [HTMLElement, HTMLButtonElement] {
  const hosts = new Map<Panel, HTMLElement>();
  const tabs = panels.map((panel) => h("button", { role: "tab", onclick: () => show(panel) }, panel.title));
  const element = h(
    `aside.${which}`,
    { hidden: true },
    panels.length > 1 && h("div.tabs", { role: "tablist" }, tabs),
  );
  let current = panels[0];
  let chosen = false;

  function show(panel: Panel | null): void {
    element.hidden = !panel;
    toggle.ariaPressed = String(!!panel);
    if (!panel) return;
    if (chosen && app.root.clientWidth < ROOM_FOR_BOTH) app.emit("crowded", which);
    const switched = panel !== current;
    current = panel;
    for (const [at, tab] of tabs.entries()) tab.ariaSelected = String(panels[at] === panel);
    for (const [each, host] of hosts) host.hidden = each !== panel;
    if (!hosts.has(panel)) {
      const host = element.appendChild(h("div.panel", { role: "tabpanel", "aria-label": panel.title }));
      hosts.set(panel, host);
      panel.mount(host, app);
    }
    if (switched) app.emit("panel", panel.title);
  }

  const label = which === "left" ? "Pass list" : "Side panel";
  const toggle = tool(app, label, [which === "left" ? "[" : "]"], ICONS[which], () => {
    chosen = true;
    show(element.hidden ? current : null);
  });
  app.on("panel", (title) => {
    const panel = panels.find((each) => each.title === title);
    if (!panel) return;
    chosen = true;
    show(panel);
  });
  app.on("select", (target) => {
    if (target && which === "right" && !chosen) app.emit("panel", current.title);
  });
  app.on("crowded", (opened) => {
    if (opened === which) return;
    chosen ||= which === "left";
    show(null);
  });
  app.on("width", (width) => {
    if (!chosen) show(width >= ROOMY[which] ? current : null);
  });
  if (which === "right") {
    const keys = panels.map((_, at) => String(at + 1));
    app.action({
      label: "Show a tab",
      keys,
      run: (key) => app.emit("panel", panels[keys.indexOf(key)].title),
    });
  }
  return [element, toggle];
}
