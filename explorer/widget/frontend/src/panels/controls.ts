/** Small parts that several panels use. */

import { h } from "../dom";

/** A name whose end, which tells most, stays in sight. */
export const tail = (name: string): HTMLElement => h("span.tail", { title: name }, h("bdi", {}, name));

/** Up and down arrows choose the neighbouring row. */
export function arrowKeys(list: HTMLElement): void {
  list.addEventListener("keydown", (event) => {
    if (event.altKey || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
    event.preventDefault();
    const rows = [...list.querySelectorAll<HTMLElement>("[role=option]")];
    const to = rows[rows.indexOf(event.target as HTMLElement) + (event.key === "ArrowDown" ? 1 : -1)];
    to?.focus();
    to?.click();
  });
}

/** Unlike `scrollIntoView`, this leaves the notebook where it is. */
export function scrollWithin(frame: HTMLElement, row: Element | null): void {
  if (!row) return;
  const [outer, inner] = [frame, row].map((each) => each.getBoundingClientRect());
  frame.scrollTop += Math.min(inner.top - outer.top - 1, Math.max(inner.bottom - outer.bottom + 1, 0));
}

/** Buttons of which one is pressed. */
export function segments<Key extends string>(
  choices: [key: Key, label?: string, ...more: unknown[]][],
  current: Key,
  choose: (key: Key) => void,
): HTMLElement {
  const buttons = choices.map(([key, label]) =>
    h(
      "button",
      { onclick: () => choose(key), "aria-pressed": key === current, "data-key": key },
      label ?? key,
    ),
  );
  return h("div.segments.even", { role: "group" }, buttons);
}

/** Rebuild what is in `host`, and give the focus back to the control with the same `data-key`. */
export function keepingFocus(host: HTMLElement, rebuild: () => void): void {
  const focused = host.contains(document.activeElement) && (document.activeElement as HTMLElement);
  rebuild();
  if (!focused || focused.isConnected) return;
  const keyed = [...host.querySelectorAll<HTMLElement>("[data-key]")];
  const heir = keyed.find((each) => each.dataset.key === focused.dataset.key);
  (heir ?? host.closest<HTMLElement>(".explorer"))?.focus({ preventScroll: true });
}
