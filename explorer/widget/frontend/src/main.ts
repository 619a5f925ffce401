/** Puts the page together, in a notebook or in an exported file. */

import { App } from "./app";
import { h } from "./dom";
import { GraphView } from "./graph/view";
import { handleKeys } from "./keys";
import { overlays } from "./legend";
import { exportMenu, viewMenu } from "./menus";
import { RecordedSource } from "./offline/source";
import { PANELS } from "./panels";
import { searchBox } from "./search";
import { side } from "./sides";
import { KernelSource, type Model, type Source, trait } from "./source";
import { stage } from "./stage";
import css from "./style.css";
import { followTheme } from "./theme";
import { stepTools, viewTools } from "./toolbar";

function mount(host: HTMLElement, source: Source): () => void {
  const app = new App(source);
  // Observed before the canvas is, so that the sides have their place when the graph is first sized.
  const observer = new ResizeObserver(
    ([{ contentRect }]) => contentRect.width && app.emit("width", contentRect.width),
  );
  observer.observe(app.root);
  const view = new GraphView(app);
  const stepping = stepTools(app);
  const tools = viewTools(app, view);
  const [[left, leftToggle], [right, rightToggle]] = (["left", "right"] as const).map((which) =>
    side(
      app,
      which,
      PANELS.filter((panel) => panel.side === which),
    ),
  );
  const [overlayMenu, legend] = overlays(app, view);
  const [search, results] = searchBox(app);
  const graph = stage(app, view, legend);
  graph.append(results);
  const bar = [search, overlayMenu, viewMenu(app, view), ...tools, app.live && exportMenu(app, view)];
  for (const panel of PANELS) panel.setup?.(app);
  const [help, helpToggle] = handleKeys(app);
  app.root.append(
    h("style", {}, css),
    h("header", {}, leftToggle, stepping, bar, helpToggle, rightToggle),
    h("div.middle", {}, left, graph, right, help),
  );
  followTheme(app);
  host.classList.add("explorer-host");
  host.append(app.root);
  app.connect();
  return () => {
    observer.disconnect();
    app.emit("close");
  };
}

const recording = document.getElementById("explorer-recording");
if (recording) {
  const host = document.body.appendChild(h("div", { style: "height: 100vh; resize: none" }));
  RecordedSource.unpack(recording.textContent ?? "").then((source) => {
    mount(host, source);
    host.querySelector<HTMLElement>(".explorer")?.focus();
  });
}

// So that a test can put questions to a recording.
export { RecordedSource };

const CLEARING_MS = 500;
let views = 0; // Each widget loads this module for itself.

/** Tell the kernel when the last output that shows the widget is cleared, so that it can free the session. */
function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  const unmount = mount(el, new KernelSource(model));
  let cell: Element | null = null;
  const observer = new ResizeObserver(() => {
    cell = el.closest(".jp-Cell") ?? cell;
  });
  observer.observe(el);
  views++;
  return () => {
    unmount();
    observer.disconnect();
    views--;
    const cleared = { type: "Cleared", displays: trait(model, "_displays") } as const;
    // A cell that is cut or moved, or whose notebook is closed, may come back with its output.
    setTimeout(() => !views && cell?.isConnected && model.send(cleared, undefined, []), CLEARING_MS);
  };
}

export default { render };
