/** Building elements. Strings always become text, never markup. */

export type Child = Node | string | null | undefined | false;

/** `h("button.chip.wide", { title, onclick }, "text")`. Keys with a dash, and `role`, are attributes. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  selector: Tag | `${Tag}.${string}`,
  props: Record<string, unknown> = {},
  ...children: (Child | Child[])[]
): HTMLElementTagNameMap[Tag] {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag as Tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(props)) {
    if (value === undefined) continue;
    if (key.includes("-") || key === "role") element.setAttribute(key, String(value));
    else Object.assign(element, { [key]: value });
  }
  fill(element, ...children);
  return element;
}

/** Replace an element's children. */
export function fill(element: Element, ...children: (Child | Child[])[]): void {
  element.replaceChildren(...children.flat().filter((child): child is Node | string => !!child));
}

/** An icon from path data on a 16 × 16 grid. */
export function icon(path: string): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", path);
  return svg;
}

export function iconButton(label: string, path: string, onclick: () => void): HTMLButtonElement {
  return h("button.icon", { "aria-label": label, title: label, onclick }, icon(path));
}

export const CLOSE_ICON = "M4 4l8 8M12 4l-8 8";

/** A heading and its content, or nothing if there is no content. */
export function section(title: string, content: Child[]): Child[] {
  return content.some(Boolean) ? [h("h4", {}, title), ...content] : [];
}

/** A table of names and values. Those with no value are left out. */
export function facts(rows: [name: string, value: Child | Child[]][]): HTMLElement {
  return h("dl", {}, ...rows.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]));
}

export const problems = (messages: string[]): Child[] => messages.map((text) => h("p.problem", {}, text));

export function fromBase64(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}
