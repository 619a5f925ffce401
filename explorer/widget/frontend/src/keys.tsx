/** Keys, and the card that lists them. */

import type { App } from "./app";
import { useAction, useApp, useRootEvent } from "./hooks";

const KEY_NAMES: Record<string, string> = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

/** Runs the actions whose keys are pressed. Escape calls `dismiss` first, if there is one. */
export function useKeys(dismiss: (() => void) | false): void {
  const app = useApp();
  useAction("Clear, then leave", ["Escape"], () => {
    app.emit("message", "");
    if (dismiss) dismiss();
    else if (app.lit) app.light(null);
    else if (app.selection) app.select(null);
    else app.root.blur();
  });
  useRootEvent("keydown", (event, target) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    // JupyterLab's shortcuts are suppressed for the root alone, and would take a slider's or a list's arrows.
    event.stopPropagation();
    const key = (event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key;
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") app.focus();
      return;
    }
    if (target !== app.root && (key === "Enter" || key === " ")) return;
    const action = [...app.actions].find(({ keys }) => keys.includes(key));
    if (!action) return;
    event.preventDefault();
    action.run(key);
  });
}

/** When the focused control is removed or hidden, keys would go to the notebook, where they edit cells. */
export function catchLostFocus(app: App): void {
  const { root } = app;
  let focused: HTMLElement | null = null;
  root.addEventListener("focusin", ({ target }) => {
    focused = target as HTMLElement;
  });
  // Later than the observer, since a removal may be what has taken the focus.
  const forget = () => {
    if (focused !== document.activeElement) focused = null;
  };
  root.addEventListener("focusout", () => setTimeout(forget));
  const check = (changes: MutationRecord[]) => {
    if (!focused || (document.activeElement !== focused && document.activeElement !== document.body)) return;
    const added = changes.flatMap(({ addedNodes }) => [...addedNodes]);
    if (!root.contains(focused) || focused.closest("[hidden]")) app.focus();
    // Browsers without `moveBefore` take the focus from an element that is moved.
    else if (added.some((node) => node.contains(focused))) focused.focus({ preventScroll: true });
  };
  new MutationObserver(check).observe(root, { subtree: true, childList: true, attributeFilter: ["hidden"] });
}

function keycaps(keys: string[]): string[] {
  const names = keys.map((key) => key.replace("Shift+", "")).map((key) => KEY_NAMES[key] ?? key);
  return keys[0].startsWith("Shift+") ? ["Shift", ...names] : names;
}

export function HelpCard({ close }: { close(): void }) {
  const gestures = [
    { label: "Pan", keys: ["drag", "wheel"] },
    { label: "Zoom", keys: ["Ctrl+wheel", "pinch"] },
  ];
  const keycap = (name: string) => <b class="keycap">{name}</b>;
  return (
    <div class="help floating" role="dialog" aria-label="Keys" onClick={close}>
      {[...useApp().actions, ...gestures].map(({ label, keys }) => (
        <div>
          <span>{label}</span>
          {keycaps(keys).map(keycap)}
        </div>
      ))}
    </div>
  );
}
