/** Keys, and the card that lists them. */

import type { App } from "./app";
import { useAction, useApp, useRootEvent } from "./hooks";

const KEY_NAMES: Record<string, string> = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

const FIELDS = "input, textarea, select";
const EDITING = /^([acvxyz]|Backspace|Delete|Arrow.*|Home|End)$/i;

/** Chords, function keys and Shift+Enter are the notebook's, unless they edit the text in a field. */
function isForHost({ key, ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent, inField: boolean): boolean {
  if (ctrlKey || metaKey || altKey) return !(inField && EDITING.test(key));
  return /^F\d/.test(key) || (shiftKey && key === "Enter" && !inField);
}

/** Runs the actions whose keys are pressed. */
export function useKeys(): void {
  const app = useApp();
  useAction("Close, clear, then leave", ["Escape"], () => {
    const dismiss = [...app.dismissals].at(-1);
    app.emit("message", "");
    if (dismiss) dismiss();
    else if (app.lit) app.light(null);
    else if (app.selection) app.select(null);
    else {
      (document.activeElement as HTMLElement).blur();
      app.root.closest<HTMLElement>(".jp-Cell")?.focus({ preventScroll: true });
    }
  });
  useRootEvent("keydown", (event, target) => {
    const inField = target.matches(FIELDS);
    const isOurs = event.defaultPrevented || !isForHost(event, inField);
    // JupyterLab looks at this when the key reaches it.
    app.root.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
    if (!isOurs) return;
    // The attribute does not stop the shortcuts of the focused control, which would take a list's arrows.
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    const key = (event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key;
    if (inField) {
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

/** Keys that went to the notebook after a click, or once the focused control had gone, would edit cells. */
export function holdFocus(app: App): void {
  const { root } = app;
  // Before JupyterLab hears of the click: it gives the focus to a cell that does not yet hold it.
  root.addEventListener("pointerdown", () => root.contains(document.activeElement) || app.focus(), true);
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
    if (!root.contains(focused) || focused.closest("[hidden], :disabled")) app.focus();
    // Browsers without `moveBefore` take the focus from an element that is moved.
    else if (added.some((node) => node.contains(focused))) focused.focus({ preventScroll: true });
  };
  new MutationObserver(check).observe(root, {
    subtree: true,
    childList: true,
    attributeFilter: ["hidden", "disabled"],
  });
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
