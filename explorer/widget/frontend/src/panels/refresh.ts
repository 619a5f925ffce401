/** Keeping a panel current without a flood of requests. */

import type { App } from "../app";

/** One run at a time: calls made meanwhile lead to a single further run. A failure is shown. */
export function serial(app: App, job: () => Promise<void>): () => void {
  let [running, wanted] = [false, false];
  const loop = async () => {
    running = true;
    try {
      while (wanted) {
        wanted = false;
        // What was asked for may be gone if something newer is wanted.
        await job().catch((error) => wanted || Promise.reject(error));
      }
    } finally {
      running = false;
    }
  };
  return () => {
    wanted = true;
    if (!running) app.busy(loop());
  };
}

/** Like `serial`, but put off while the panel is out of sight. It runs once at first. */
export function whenShown(app: App, host: HTMLElement, job: () => Promise<void>): () => void {
  const run = serial(app, job);
  let stale = false;
  const update = () => {
    stale = !!host.closest("[hidden]");
    if (!stale) run();
  };
  const observer = new ResizeObserver(() => stale && update());
  observer.observe(host);
  app.on("panel", () => stale && update());
  app.on("close", () => observer.disconnect());
  queueMicrotask(update);
  return update;
}
