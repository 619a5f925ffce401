/** Says that the kernel has gone, and what to do. */

import { useState } from "preact/hooks";
import { useEvent } from "./hooks";
import { LOSSES, type Loss } from "./kernel";

const BLIP_MS = 1500; // A connection that drops is mostly back at once.

export function KernelNotice() {
  const [loss, setLoss] = useState<Loss | null>(null);
  const [due] = useState({ timer: 0 });
  useEvent("kernel", (loss) => {
    clearTimeout(due.timer);
    due.timer = setTimeout(() => setLoss(loss), loss === "unreachable" ? BLIP_MS : 0);
  });
  return (
    loss && (
      <div class="kernel-notice" role="alert">
        <b>{LOSSES[loss][0]}</b> {LOSSES[loss][1]}
      </div>
    )
  );
}
