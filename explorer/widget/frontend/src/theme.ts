/** Sizes and colours, shared with Python's pictures, and following the host's light or dark theme. */

import style from "../../../view/style.json";
import type { App } from "./app";

export const SIZE = style.size;
export const FONT = style.font;
/** Light to dark in lightness alone, so that it reads with any colour vision. */
export const HEAT = style.heat;
export type Palette = typeof style.light;

export const categoryColour = (category = "unknown"): string =>
  (style.categories as Record<string, string>)[category];

export const isSolid = (category = ""): boolean => style.solid.includes(category);

export const palette = (app: App): Palette => (app.root.dataset.theme === "dark" ? style.dark : style.light);

const mixed = new Map<string, string>();

/** `share` of one #rrggbb colour in another. */
export function mix(colour: string, ground: string, share: number): string {
  const key = colour + ground + share;
  let found = mixed.get(key);
  if (!found) {
    const channel = (hex: string, at: number) => Number.parseInt(hex.slice(at, at + 2), 16);
    const parts = [1, 3, 5].map((at) => channel(colour, at) * share + channel(ground, at) * (1 - share));
    found = `#${parts.map((part) => Math.round(part).toString(16).padStart(2, "0")).join("")}`;
    mixed.set(key, found);
  }
  return found;
}

export function followTheme(app: App): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
    let dark = system.matches;
    if (jpThemeLight) dark = jpThemeLight === "false";
    else if (vscodeThemeKind) dark = !vscodeThemeKind.includes("light");
    app.root.dataset.theme = dark ? "dark" : "light";
    for (const [name, colour] of Object.entries(palette(app)))
      app.root.style.setProperty(`--${name}`, colour);
    app.emit("look");
  };
  const observer = new MutationObserver(apply);
  observer.observe(document.body, { attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"] });
  system.addEventListener("change", apply);
  app.on("close", () => {
    observer.disconnect();
    system.removeEventListener("change", apply);
  });
  app.root.style.fontFamily = FONT;
  apply();
}
