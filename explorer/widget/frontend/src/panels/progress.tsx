/** How far a long command has come, and the button that stops it. */

import { useEffect, useRef, useState } from "preact/hooks";
import { useAction, useApp, useEvent, useStateFor } from "../hooks";
import type { Progress } from "../messages";
import { count } from "../words";

const QUICK_MS = 400;
const GAP_MS = 50; // Commands that follow one another keep the card up.

export function ProgressCard() {
  const app = useApp();
  const [progress, setProgress] = useState<Progress | null>(null);
  const [phase, setPhase] = useStateFor<"quick" | "slow" | "stopping">([!progress], "quick");
  const ending = useRef(0);
  useEvent("progress", (progress) => {
    clearTimeout(ending.current);
    if (progress) setProgress(progress);
    else ending.current = setTimeout(() => setProgress(null), GAP_MS);
  });
  useEffect(() => {
    const due = progress ? setTimeout(() => setPhase("slow"), QUICK_MS) : 0;
    return () => clearTimeout(due);
  }, [!progress]);
  const stop = () => {
    if (phase === "quick") return;
    setPhase("stopping");
    app.busy(app.ask("cancel"));
  };
  useAction("Cancel a long run", ["C"], stop, app.live);
  if (!progress || phase === "quick") return null;

  const { label, done, total, upcoming } = progress;
  const planned = app.history.upcoming.length;
  return (
    <div class="progress floating" role="status">
      <span>
        <b>{label}</b>
        <small>{total ? `${count(done)} of ${count(total)}` : done > 0 && count(done)}</small>
      </span>
      <button aria-label="Cancel" title="Finished steps are kept (C)" onClick={stop}>
        {phase === "stopping" ? "Stopping…" : "Cancel"}
      </button>
      <progress value={total ? done / total : upcoming < planned ? 1 - upcoming / planned : undefined} />
    </div>
  );
}
