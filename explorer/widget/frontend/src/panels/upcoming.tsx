/** The rows of the passes that are still to run, which can be switched off, reordered and removed. */

import { useState } from "preact/hooks";
import { ARROW_STEPS, classes } from "../controls";
import { useApp, useEvent } from "../hooks";
import { editPass } from "./pipeline";

export function UpcomingPasses() {
  const app = useApp();
  const { steps, upcoming } = app.history;
  const waiting = upcoming.slice(steps.at(-1)?.partial === "pipeline" ? 1 : 0);
  const [drag, setDrag] = useState<{ from: number; over?: number } | null>(null);
  const [left, setLeft] = useState(Infinity);
  useEvent("progress", (progress) => setLeft(progress?.upcoming ?? Infinity));
  const move = (at: number, by: number) =>
    app.command("move_pass", { name: waiting[at].name, nth: waiting[at].nth, by });

  return waiting.map((pass, at) => {
    const { name, nth, off, options } = pass;
    const events = {
      onKeyDown(event: KeyboardEvent) {
        const by = event.altKey && ARROW_STEPS[event.key];
        if (by) move(at, by);
        else if (event.key === "Delete") app.command("remove_pass", { name, nth });
        else return;
        event.preventDefault();
        event.stopPropagation();
      },
      onDragStart: () => setDrag({ from: at }),
      onDragEnd: () => setDrag(null),
      onDragLeave: () => setDrag(drag && { from: drag.from }),
      onDragOver(event: DragEvent) {
        if (!drag) return;
        event.preventDefault();
        setDrag({ ...drag, over: at });
      },
      onDrop(event: DragEvent) {
        event.preventDefault();
        if (drag) move(drag.from, at - drag.from);
      },
    };
    const drop = drag?.over === at && (at < drag.from ? "drop-above" : "drop-below");
    const hasRun = at < waiting.length - left;
    const [title, onClick] = [
      off ? "Switch on" : "Switch off",
      () => app.command("switch_pass", { name, nth }),
    ];
    return (
      <div
        key={`${name} ${nth}`}
        class={classes("pass upcoming", hasRun && "ran", drop)}
        draggable
        {...events}
      >
        <button
          role="switch"
          aria-checked={!off}
          aria-label={`Run ${name}`}
          title={title}
          onClick={onClick}
        />
        <button class="name" title={name} onClick={() => editPass(app, pass)}>
          {name}
        </button>
        {options && (
          <small class="line" title={options}>
            {options}
          </small>
        )}
      </div>
    );
  });
}
