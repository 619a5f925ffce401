/** Hearing that the kernel has gone, and the words for it. The page and the extension share both. */

import type { Watched } from "./lab/jupyterlab";

const RUN_AGAIN = "run the notebook's cells again, down to this one.";

/** What happened, and what to do. */
export const LOSSES = {
  restarted: ["The kernel was restarted.", `To bring this viewer back, ${RUN_AGAIN}`],
  died: ["The kernel died, perhaps for lack of memory.", `To bring this viewer back, ${RUN_AGAIN}`],
  stopped: ["The kernel has stopped.", `Start one with Kernel ▸ Change Kernel, and ${RUN_AGAIN}`],
  unreachable: [
    "The Jupyter server cannot be reached.",
    "Once it is back, choose Kernel ▸ Reconnect to Kernel. Binder ends a session after ten idle minutes, and has to be launched again.",
  ],
} as const;

export type Loss = keyof typeof LOSSES;

/** Tells of each loss, and gives null when the server is reached again. Returns the function that ends this. */
export function watchKernel(kernel: Watched, tell: (loss: Loss | null) => void): () => void {
  let latest = "";
  function onStatus(_: unknown, status: string): void {
    latest = status;
    if (status === "dead") tell("stopped");
    // One that has died is "restarting" too, and "autorestarting" a moment later.
    if (status === "restarting") queueMicrotask(() => tell(latest === "restarting" ? "restarted" : "died"));
  }
  const onConnection = (_: unknown, status: string) => tell(status === "connected" ? null : "unreachable");
  kernel.statusChanged.connect(onStatus);
  kernel.connectionStatusChanged.connect(onConnection);
  return () => {
    kernel.statusChanged.disconnect(onStatus);
    kernel.connectionStatusChanged.disconnect(onConnection);
  };
}
