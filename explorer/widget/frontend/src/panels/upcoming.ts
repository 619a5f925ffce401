/** The rows of the passes that are still to run, which can be switched off, reordered and removed. */

import type { App } from "../app";
import { h } from "../dom";
import { editPass } from "./pipeline";

export function upcomingRows(app: App): HTMLElement[] {
  const { steps, upcoming } = app.history;
  const waiting = upcoming.slice(steps.at(-1)?.partial === "pipeline" ? 1 : 0);
  let dragged: number | null = null;
  return waiting.map((pass, at) => {
    const { name, nth, off, options } = pass;
    const send = (method: string, more = {}) => app.command(method, { name, nth, ...more });
    const onkeydown = (event: KeyboardEvent) => {
      const by = event.altKey && { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (by) send("move_pass", { by });
      else if (event.key === "Delete") send("remove_pass");
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
    const row = h(
      "div.pass.upcoming",
      {
        draggable: true,
        onkeydown,
        ondragstart: () => {
          dragged = at;
        },
        ondragend: () => {
          dragged = null;
        },
        ondragover: (event: DragEvent) => {
          if (dragged === null) return;
          event.preventDefault();
          row.dataset.drop = at < dragged ? "above" : "below";
        },
        ondragleave: () => delete row.dataset.drop,
        ondrop: (event: DragEvent) => {
          event.preventDefault();
          const from = dragged ?? at;
          app.command("move_pass", { name: waiting[from].name, nth: waiting[from].nth, by: at - from });
        },
      },
      h("button", {
        role: "switch",
        "aria-checked": !off,
        "aria-label": `Run ${name}`,
        title: off ? "Switch on" : "Switch off",
        "data-key": `switch ${name} ${nth}`,
        onclick: () => send("switch_pass"),
      }),
      h(
        "button.name",
        { onclick: () => editPass(app, pass), "data-key": `pass ${name} ${nth}`, title: name },
        name,
      ),
      options && h("small.line", { title: options }, options),
    );
    return row;
  });
}
