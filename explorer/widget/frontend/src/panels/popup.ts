/** A card beside the pass list, for what does not fit in it. One is open at a time. */

import type { App } from "../app";
import { type Child, CLOSE_ICON, fill, h, iconButton } from "../dom";

const MARGIN = 8;

/** Returns the function that closes it. */
export function popup(app: App, title: string, ...content: (Child | Child[])[]): () => void {
  const { root } = app;
  root.querySelector(".popup")?.dispatchEvent(new Event("close"));
  app.emit("message", "");
  const opener = document.activeElement as HTMLElement;
  const close = () => {
    const hadFocus = card.contains(document.activeElement);
    card.remove();
    observer.disconnect();
    root.removeEventListener("pointerdown", outside, true);
    if (hadFocus) (root.contains(opener) ? opener : root).focus({ preventScroll: true });
  };
  // The graph may be moved, and a message dismissed, without losing what was typed.
  const outside = ({ target }: Event) => (target as HTMLElement).closest(".popup, .stage") || close();
  const onkeydown = (event: KeyboardEvent) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    close();
  };
  const body = h("div", {}, ...content);
  const card = h(
    "div.popup",
    { role: "dialog", "aria-label": title, tabIndex: -1, onkeydown, onclose: close },
    h("h3", {}, h("span", {}, title), iconButton("Close", CLOSE_ICON, close)),
    body,
  );
  const [frame, stage] = [root, root.querySelector(".stage") as HTMLElement].map((each) =>
    each.getBoundingClientRect(),
  );
  const wanted = (opener.closest("aside.left") ? opener.getBoundingClientRect().top - 12 : 0) - frame.top;
  const observer = new ResizeObserver(() => {
    const top = Math.min(wanted, root.clientHeight - card.offsetHeight - MARGIN);
    const left = Math.min(stage.left - frame.left + MARGIN, root.clientWidth - card.offsetWidth - MARGIN);
    card.style.inset = `${Math.max(top, stage.top - frame.top + MARGIN)}px auto auto ${left}px`;
  });
  observer.observe(card);
  root.append(card);
  root.addEventListener("pointerdown", outside, true);
  (body.querySelector<HTMLElement>("input, button") ?? card).focus({ preventScroll: true });
  return close;
}

/** JupyterLab swallows the Enter that would submit a form. */
export function submitOnEnter(event: KeyboardEvent): void {
  if (event.key !== "Enter" || event.isComposing || !(event.target instanceof HTMLInputElement)) return;
  event.preventDefault();
  event.target.form?.requestSubmit();
}

/** Text to take away, and the buttons that copy and save it. */
export function copyable(text: string, file: string): HTMLElement[] {
  const rows = Math.min(text.split("\n").length, 16);
  const area = h("textarea", { value: text, readOnly: true, rows, wrap: "off", "aria-label": file });
  const outcome = h("small", { role: "status" });
  const copy = () => {
    area.select();
    // `navigator.clipboard` is absent where Jupyter is served over plain HTTP.
    fill(outcome, document.execCommand("copy") ? "Copied" : "Selected: press Ctrl+C");
  };
  const save = () => h("a", { href: `data:text/plain,${encodeURIComponent(text)}`, download: file }).click();
  const buttons = [
    h("button.primary", { onclick: copy }, "Copy"),
    h("button", { onclick: save }, "Download"),
  ];
  return [area, h("div.buttons", {}, buttons, outcome)];
}
