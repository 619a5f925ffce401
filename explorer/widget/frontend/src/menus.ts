/** The toolbar's menus. */

import type { App } from "./app";
import { fill, fromBase64, h, iconButton } from "./dom";
import type { GraphView } from "./graph/view";

interface Choice {
  label: string;
  checked?: boolean;
  run(): void;
}

export function menu(app: App, label: string, path: string, choices: () => Choice[]): HTMLElement {
  const list = h("div", { role: "menu", hidden: true });
  const button = iconButton(label, path, () => {
    list.hidden = !list.hidden;
    const item = ({ label, checked, run }: Choice) => {
      const onclick = () => {
        app.focus();
        run();
      };
      const role = checked === undefined ? "menuitem" : "menuitemcheckbox";
      return h("button", { role, "aria-checked": checked, "aria-label": label, onclick }, label);
    };
    fill(list, choices().map(item));
  });
  button.ariaHasPopup = "menu";
  const element = h("div.menu", {}, button, list);
  app.root.addEventListener("focusin", ({ target }) => {
    if (!element.contains(target as Node)) list.hidden = true;
  });
  return element;
}

export function viewMenu(app: App, view: GraphView): HTMLElement {
  const turn = app.action({ label: "Left to right", keys: ["l"], run: () => view.turn() });
  const dim = app.action({
    label: "Dim shape arithmetic",
    keys: ["m"],
    run() {
      view.dimShapes = !view.dimShapes;
      view.repaint();
    },
  });
  return menu(app, "View options", "M2 5h6M12 5h2M2 11h2M8 11h6M10 3v4M6 9v4", () => [
    { ...turn, checked: view.viewport.sideways },
    { ...dim, checked: view.dimShapes },
  ]);
}

const FORMATS = {
  ".html": "Interactive page (HTML)",
  ".svg": "Picture (SVG)",
  ".png": "Picture (PNG)",
  ".dot": "Graphviz (DOT)",
};

export function exportMenu(app: App, view: GraphView): HTMLElement {
  async function save(suffix: string): Promise<void> {
    const before = app.mode === "after" ? app.after : app.before;
    const after = app.mode === "before" ? app.before : app.after;
    const { theme } = app.root.dataset;
    const params = {
      suffix,
      before,
      after,
      opened: [...view.open],
      theme,
      overlay: view.heat?.overlay ?? null,
    };
    const file = await app.command<string | null>("download", params);
    if (!file) return;
    const href = URL.createObjectURL(new Blob([fromBase64(file)]));
    h("a", { href, download: app.history.title.replace(/\.\w+$/, "") + suffix }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
  return menu(app, "Export", "M8 2v8M5 7l3 3 3-3M2.5 11v2.5h11V11", () =>
    Object.entries(FORMATS).map(([suffix, label]) => ({ label, run: () => save(suffix) })),
  );
}
