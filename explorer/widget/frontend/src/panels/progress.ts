/** How far a long command has come, and the button that stops it. Mirrors panels/jobs.py. */

import type { App } from "../app";
import { fill, h } from "../dom";
import { count } from "../words";

const QUICK_MS = 400;

export function showProgress(app: App): void {
  const [text, bar] = [h("span"), h("progress")];
  const stop = () => {
    if (card.hidden) return;
    fill(button, "Stopping…");
    app.busy(app.ask("cancel"));
  };
  const button = h("button", { "aria-label": "Cancel", title: "Finished steps are kept (C)", onclick: stop });
  const card = h("div.progress", { hidden: true, role: "status" }, text, button, bar);
  let [showDue, hideDue] = [0, 0];

  app.root.append(card);
  if (app.live) app.action({ label: "Cancel a long run", keys: ["C"], run: stop });
  app.on("progress", (progress) => {
    clearTimeout(hideDue);
    if (!progress) {
      // Commands that follow one another keep the card up.
      hideDue = setTimeout(() => {
        if (card.contains(document.activeElement)) app.focus();
        clearTimeout(showDue);
        [card.hidden, showDue] = [true, 0];
      }, 50);
      return;
    }
    showDue ||= setTimeout(() => {
      fill(button, "Cancel");
      card.hidden = false;
    }, QUICK_MS);
    const { label, done, total, upcoming } = progress;
    const planned = app.history.upcoming.length;
    const amount = total ? `${count(done)} of ${count(total)}` : done > 0 && count(done);
    fill(text, h("b", {}, label), h("small", {}, amount));
    if (total || upcoming < planned) bar.value = total ? done / total : 1 - upcoming / planned;
    else bar.removeAttribute("value");
  });
}
