/** The panels on either side of the graph, which fold away. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Parent } from "./controls";
import { InSight, useAction, useApp, useDismissal, useEvent, useRemembered } from "./hooks";
import { ChangesPanel } from "./panels/changes";
import { NodePanel } from "./panels/inspector";
import { NumbersPanel } from "./panels/numbers";
import { PassesPanel } from "./panels/passes";
import { ProfilePanel } from "./panels/profile";
import { ShapesPanel } from "./panels/shapes";
import { StatePanel } from "./panels/state";

/** The right-hand panels, in the order of their tabs. */
const TABS = {
  Node: NodePanel,
  Changes: ChangesPanel,
  Shapes: ShapesPanel,
  State: StatePanel,
  Numbers: NumbersPanel,
  Profile: ProfilePanel,
};
export type TabTitle = keyof typeof TABS;
const TITLES = Object.keys(TABS) as TabTitle[];

// Below these widths of the page, a side starts folded.
const ROOMY = { left: 640, right: 880 };
const ROOM_FOR_BOTH = 860;
const ROOM_BESIDE = 640; // In a narrower page, frame.css puts the open side under the graph.

/** Which sides are open: those that the user has asked for, or else those that there is room for. */
export function useSides() {
  const [width, setWidth] = useState(0);
  const [chosen, setChosen] = useRemembered<{ left?: boolean; right?: boolean }>("sides", {});
  const isCrowded = width > 0 && width < ROOM_FOR_BOTH;
  const right = chosen.right ?? width >= ROOMY.right;
  const left = !(isCrowded && right) && (chosen.left ?? width >= ROOMY.left);
  const showLeft = (left: boolean) =>
    setChosen({ left, right: left && isCrowded && right ? false : chosen.right });
  const showRight = (right: boolean) => setChosen({ right, left: right && isCrowded ? false : chosen.left });
  useDismissal(width > 0 && width < ROOM_BESIDE && (left || right), () => setChosen({}));
  useEvent("width", setWidth);
  useEvent("panel", () => showRight(true));
  useEvent("select", (target) => target && chosen.right === undefined && showRight(true));
  return { left, right, showLeft, showRight };
}

/** A hidden panel keeps its state and its keys, and asks nothing. */
const Panel = ({ title, inSight, children }: Parent<{ title: string; inSight: boolean }>) => (
  <div class={`panel ${title.toLowerCase()}`} role="tabpanel" aria-label={title} hidden={!inSight}>
    <InSight.Provider value={inSight}>{children}</InSight.Provider>
  </div>
);

export const LeftSide = ({ isOpen }: { isOpen: boolean }) => (
  <aside class="left" hidden={!isOpen}>
    <Panel title="Passes" inSight={isOpen}>
      <PassesPanel />
    </Panel>
  </aside>
);

/** While nothing is selected, a step's changes take the place of the Node panel, until something is. */
function useTabForStep(shown: TabTitle, show: (title: TabTitle) => void): void {
  const app = useApp();
  const [isStandingIn, setStandingIn] = useRemembered("changes stand in", false);
  const standIn = (wanted: boolean) => [show(wanted ? "Changes" : "Node"), setStandingIn(wanted)];
  const isRestored = useRef(app.memory.isRestored);
  useLayoutEffect(() => {
    const isFree = !app.selection && !isRestored.current && (shown === "Node" || isStandingIn);
    if (isFree) standIn(app.history.index > 0);
    isRestored.current = false;
  }, [app.history.index, app.step.graph]);
  useEvent("panel", () => setStandingIn(false));
  useEvent("select", (target) => {
    const isFromPanel = app.root.querySelector(".panel.changes:is(:hover, :focus-within)");
    if (target && isStandingIn && !isFromPanel) standIn(false);
  });
}

export function RightSide({ isOpen }: { isOpen: boolean }) {
  const app = useApp();
  const [shown, show] = useRemembered("tab", TITLES[0]);
  const keys = TITLES.map((_, at) => String(at + 1));
  useEvent("panel", show);
  useTabForStep(shown, show);
  useAction("Show a tab", keys, (key) => app.emit("panel", TITLES[keys.indexOf(key)]));
  const tab = (title: TabTitle) => (
    <button role="tab" aria-selected={title === shown} onClick={() => app.emit("panel", title)}>
      {title}
    </button>
  );
  return (
    <aside class="right" hidden={!isOpen}>
      <div class="tabs" role="tablist">
        {TITLES.map(tab)}
      </div>
      {Object.entries(TABS).map(([title, Content]) => (
        <Panel title={title} inSight={isOpen && title === shown}>
          <Content />
        </Panel>
      ))}
    </aside>
  );
}
