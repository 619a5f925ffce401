/** Starts the page, in a notebook or in an exported file. */

import { render as draw } from "preact";
import { App } from "./app";
import { Explorer } from "./explorer";
import { GraphView } from "./graph/view";
import { catchLostFocus } from "./keys";
import { RecordedSource } from "./offline/source";
import { KernelSource, type Model, type Source, trait } from "./source";
import { followTheme } from "./theme";

function mount(host: HTMLElement, source: Source): () => void {
  const app = new App(source);
  // Observed before the canvas is, so that the sides have their place when the graph is first sized.
  const observer = new ResizeObserver(
    ([{ contentRect }]) => contentRect.width && app.emit("width", contentRect.width),
  );
  observer.observe(app.root);
  followTheme(app);
  catchLostFocus(app);
  draw(<Explorer app={app} view={new GraphView(app)} />, app.root);
  host.classList.add("explorer-host");
  host.append(app.root);
  app.connect();
  return () => {
    observer.disconnect();
    app.emit("close");
    draw(null, app.root);
  };
}

const recording = document.getElementById("explorer-recording");
if (recording) {
  const host = document.body.appendChild(document.createElement("div"));
  host.style.cssText = "height: 100vh; resize: none";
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
