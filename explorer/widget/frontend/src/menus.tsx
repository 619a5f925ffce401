/** The toolbar's menus. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { IconButton, type IconName } from "./controls";
import { download, fromBase64 } from "./files";
import { useAction, useApp, useDismissal, useFocusLeaving, useView } from "./hooks";
import { SaveModel } from "./panels/editing";
import { openPopup } from "./panels/popup";

interface Choice {
  label: string;
  checked?: boolean;
  run(): void;
}

export function Menu({ label, icon, choices }: { label: string; icon: IconName; choices(): Choice[] }) {
  const [isOpen, setOpen] = useState(false);
  const element = useRef<HTMLDivElement>(null);
  useFocusLeaving([element], () => setOpen(false));
  useDismissal(isOpen, () => {
    setOpen(false);
    element.current?.querySelector("button")?.focus({ preventScroll: true });
  });
  const { root } = useApp();
  // The toolbar wraps, so its button may be anywhere.
  useLayoutEffect(() => {
    const list = element.current?.querySelector<HTMLElement>("[role=menu]");
    if (!list) return;
    const overhang = root.getBoundingClientRect().left + 4 - list.getBoundingClientRect().left;
    list.style.translate = `${Math.max(0, overhang)}px`;
  }, [isOpen]);
  const item = ({ label, checked, run }: Choice) => {
    const role = {
      role: checked === undefined ? "menuitem" : "menuitemcheckbox",
      "aria-checked": checked,
    } as const;
    return (
      <button {...role} aria-label={label} onClick={run}>
        {label}
      </button>
    );
  };
  return (
    <div class="menu" ref={element} onClick={() => setOpen(!isOpen)}>
      <IconButton label={label} icon={icon} aria-haspopup="menu" aria-expanded={isOpen} />
      {isOpen && (
        <div class="floating" role="menu">
          {choices().map(item)}
        </div>
      )}
    </div>
  );
}

export function ViewMenu() {
  const view = useView();
  const turn = { label: "Left to right", run: () => view.turn() };
  const dim = {
    label: "Dim shape arithmetic",
    run() {
      view.dimShapes = !view.dimShapes;
      view.repaint();
    },
  };
  useAction(turn.label, ["l"], turn.run);
  useAction(dim.label, ["m"], dim.run);
  const choices = () => [
    { ...turn, checked: view.viewport.sideways },
    { ...dim, checked: view.dimShapes },
  ];
  return <Menu label="View options" icon="sliders" choices={choices} />;
}

const FORMATS: [suffix: string, label: string, weights?: boolean][] = [
  [".html", "Interactive page (HTML)"],
  [".html", "Page with weights and more state", true],
  [".svg", "Picture (SVG)"],
  [".png", "Picture (PNG)"],
  [".dot", "Graphviz (DOT)"],
];

export function ExportMenu() {
  const [app, view] = [useApp(), useView()];
  async function save(suffix: string, weights?: boolean): Promise<void> {
    const before = app.mode === "after" ? app.after : app.before;
    const after = app.mode === "before" ? app.before : app.after;
    const theme = app.root.dataset.theme === "dark" ? "dark" : "light";
    const [opened, overlay] = [[...view.open], view.heat?.overlay ?? null];
    const shown = { before, after, opened, theme, overlay, sideways: view.viewport.sideways } as const;
    const file = await app.command("download", { suffix, weights, ...shown });
    if (file) download(app.history.title.replace(/\.\w+$/, "") + suffix, fromBase64(file));
  }
  const choices = () => [
    { label: "Save model", run: () => openPopup(app, "Save model", SaveModel) },
    ...FORMATS.map(([suffix, label, weights]) => ({ label, run: () => save(suffix, weights) })),
  ];
  return <Menu label="Export" icon="download" choices={choices} />;
}
