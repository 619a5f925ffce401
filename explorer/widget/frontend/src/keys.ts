/** Keys, and the card that lists them. */

import type { App } from "./app";
import { fill, h } from "./dom";
import { tool } from "./toolbar";

const KEY_NAMES: Record<string, string> = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

/** Returns the help card and its button. */
export function handleKeys(app: App): [HTMLElement, HTMLElement] {
  const card = h("div.help", { role: "dialog", "aria-label": "Keys", hidden: true, onclick: () => toggle() });

  function toggle(): void {
    card.hidden = !card.hidden;
    const line = (keys: string[], label: string) =>
      h(
        "div",
        {},
        h("span", {}, label),
        keys.map((key) => h("b.keycap", {}, key)),
      );
    const lines = app.actions.flatMap(({ label, keys = [] }) => {
      const names = keys.map((key) => key.replace("Shift+", "")).map((key) => KEY_NAMES[key] ?? key);
      return keys.length ? line(keys[0].startsWith("Shift+") ? ["Shift", ...names] : names, label) : [];
    });
    fill(card, lines, line(["drag", "wheel"], "Pan"), line(["Ctrl+wheel", "pinch"], "Zoom"));
  }

  app.action({
    label: "Clear, then leave",
    keys: ["Escape"],
    run() {
      app.emit("message", "");
      if (!card.hidden) toggle();
      else if (app.lit) app.light(null);
      else if (app.selection) app.select(null);
      else app.root.blur();
    },
  });

  app.root.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    const target = event.target as HTMLElement;
    const key = (event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key;
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") app.focus();
      return;
    }
    if (target !== app.root && (key === "Enter" || key === " ")) return;
    const action = app.actions.find(({ keys }) => keys?.includes(key));
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action.run(key);
  });
  const path = "M5.7 6a2.3 2.3 0 1 1 3.5 2c-.8.5-1.2.9-1.2 1.8M8 12.4v.1";
  return [card, tool(app, "Help", ["?"], path, toggle)];
}
