/** Starts the page, in a notebook or in an exported file. */

import { render as draw } from "preact";
import { App } from "./app";
import { Explorer } from "./explorer";
import { GraphView } from "./graph/view";
import { watchKernel } from "./kernel";
import { holdFocus } from "./keys";
import type { Root } from "./lab/contract";
import type { Watched } from "./lab/jupyterlab";
import { Memory } from "./memory";
import { RecordedSource } from "./offline/source";
import { KernelSource, type Model, type Source, trait } from "./source";
import { still } from "./still";
import { followTheme } from "./theme";

function mount(host: HTMLElement, source: Source, memory: Memory): () => void {
  const app = new App(source, memory);
  // Observed before the canvas is, so that the sides have their place when the graph is first sized.
  const observer = new ResizeObserver(
    ([{ contentRect }]) => contentRect.width && app.emit("width", contentRect.width),
  );
  observer.observe(app.root);
  followTheme(app);
  holdFocus(app);
  const view = new GraphView(app);
  draw(<Explorer app={app} view={view} />, app.root);
  (app.root as Root).still = () => still(app, view);
  const save = () => memory.save();
  addEventListener("pagehide", save);
  app.root.addEventListener("focusin", () => memory.touch());
  host.classList.add("explorer-host");
  host.append(app.root);
  app.connect();
  return () => {
    save();
    removeEventListener("pagehide", save);
    observer.disconnect();
    app.emit("close");
    draw(null, app.root);
  };
}

const recording = document.getElementById("explorer-recording");
if (recording) {
  const host = document.body.appendChild(document.createElement("div"));
  host.style.cssText = "height: 100dvh; resize: none";
  const packed = recording.textContent ?? "";
  const checksum = packed.slice(-16); // A gzip stream ends with one.
  RecordedSource.unpack(packed).then((source) => {
    mount(host, source, new Memory(`ir-explorer ${location.pathname}`, () => checksum));
    host.querySelector<HTMLElement>(".explorer")?.focus();
  });
}

// So that a test can put questions to a recording.
export { RecordedSource };

/** A page that has missed answers starts again when the server is back, and keeps its place as in a reload. */
function mountLive(host: HTMLElement, model: Model, memory: () => Memory): () => void {
  let source = new KernelSource(model);
  let unmount = mount(host, source, memory());
  const { kernel } = model.widget_manager ?? {};
  if (!kernel?.statusChanged || !kernel.connectionStatusChanged) return unmount;
  const unwatch = watchKernel(kernel as Watched, (loss) => {
    source.hear(loss);
    if (source.loss || !source.hasMissed) return;
    source.close();
    unmount();
    host.querySelector(".explorer")?.remove();
    source = new KernelSource(model);
    unmount = mount(host, source, memory());
  });
  return () => {
    unwatch();
    unmount();
  };
}

const CLEARING_MS = 500;
const views = new Map<string, number>(); // By widget: in JupyterLab they share this module.

/** Tell the kernel when the last output that shows the widget is cleared, so that it can free the session. */
function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  // A widget that is shown anew starts afresh.
  const key = trait(model, "_key");
  const memory = () => new Memory(`ir-explorer ${key}`, () => model.get("_displays"));
  const unmount = mountLive(el, model, memory);
  let cell: Element | null = null;
  const observer = new ResizeObserver(() => {
    cell = el.closest(".jp-Cell") ?? cell;
  });
  observer.observe(el);
  views.set(key, (views.get(key) ?? 0) + 1);
  return () => {
    unmount();
    observer.disconnect();
    views.set(key, (views.get(key) ?? 1) - 1);
    const cleared = { type: "Cleared", displays: trait(model, "_displays") } as const;
    // A cell that is cut or moved, or whose notebook is closed, may come back with its output.
    setTimeout(() => {
      if (views.get(key) || !cell?.isConnected) return;
      memory().forget();
      try {
        model.send(cleared, undefined, []);
      } catch {} // The kernel has gone, or has closed the widget.
    }, CLEARING_MS);
  };
}

export default { render };
