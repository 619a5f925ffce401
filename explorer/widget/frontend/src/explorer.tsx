/** Where each part of the page stands. */

import { useLayoutEffect, useState } from "preact/hooks";
import type { App } from "./app";
import { Tool } from "./controls";
import type { GraphView } from "./graph/view";
import { Page, useApp, useDismissal, useRemembered } from "./hooks";
import { KernelNotice } from "./kernel-notice";
import { HelpCard, useKeys } from "./keys";
import { Legend, OverlayMenu, useOverlay } from "./legend";
import { ExportMenu, ViewMenu } from "./menus";
import { useConfigs } from "./panels/configs";
import { EditMenu } from "./panels/editing";
import { Popups } from "./panels/popup";
import { ProgressCard } from "./panels/progress";
import { SearchBox, SearchResults, useSearch } from "./search";
import { LeftSide, RightSide, useSides } from "./sides";
import { Stage } from "./stage";
import css from "./style.css";
import { Symbols } from "./symbols";
import { TextView } from "./text/view";
import { StepTools, ViewTools } from "./toolbar";

export function Explorer({ app, view }: { app: App; view: GraphView }) {
  const [page, setPage] = useState({ app, view });
  useLayoutEffect(() => {
    for (const change of ["history", "frame", "select", "look"] as const)
      app.on(change, () => setPage({ ...page }));
  }, []);
  return (
    <Page.Provider value={page}>
      <style>{css}</style>
      <Layout />
      <ProgressCard />
      <Popups />
      <EditMenu />
    </Page.Provider>
  );
}

function Layout() {
  const [app, search, overlay] = [useApp(), useSearch(), useOverlay()];
  const { left, right, showLeft, showRight } = useSides();
  const [hasHelp, setHelp] = useState(false);
  const [hasText, setText] = useRemembered("text", false);
  const toggleHelp = () => setHelp(!hasHelp);
  useKeys();
  useDismissal(hasHelp, toggleHelp);
  useDismissal(hasText, () => setText(false));
  useConfigs();
  return (
    <>
      <header>
        <Tool label="Pass list" keys={["["]} icon="left" run={() => showLeft(!left)} aria-pressed={left} />
        <StepTools />
        <SearchBox {...search} />
        <OverlayMenu {...overlay} />
        <Tool
          label="Text view"
          keys={["T"]}
          icon="text"
          run={() => setText(!hasText)}
          aria-pressed={hasText}
        />
        <ViewMenu />
        <ViewTools />
        {app.live && <ExportMenu />}
        <Tool label="Help" keys={["?"]} icon="help" run={toggleHelp} />
        <Tool
          label="Side panel"
          keys={["]"]}
          icon="right"
          run={() => showRight(!right)}
          aria-pressed={right}
        />
      </header>
      <KernelNotice />
      <div class="middle">
        <LeftSide isOpen={left} />
        <div class="centre">
          <Stage>
            <SearchResults {...search} />
          </Stage>
          <Legend {...overlay} />
          <Symbols />
        </div>
        <RightSide isOpen={right} />
        {hasHelp && <HelpCard close={toggleHelp} />}
      </div>
      {hasText && <TextView close={() => setText(false)} />}
    </>
  );
}
