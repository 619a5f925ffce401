/** The bar of buttons above the graph. Every button is also a key. */

import { Tool } from "./controls";
import { useAction, useApp, useView } from "./hooks";

export function StepTools() {
  const app = useApp();
  const { index, format, title } = app.history;
  const toPrevious = () => app.goto(app.stepWorthALook(-1));
  const toEnd = () => (app.live ? app.command("run") : app.goto(app.history.steps.length - 1));
  useAction("Forward by one pass, even an idle one", ["N"], () => app.nextOne());
  useAction("Back by one pass, even an idle one", ["P"], () => app.goto(app.place - 1));
  // Not `disabled`, which would drop the keyboard's focus.
  const [back, forward] = [{ "aria-disabled": !index }, { "aria-disabled": !app.hasNext }];
  return (
    <div class="stepping">
      <Tool label="First step" keys={["Home"]} icon="first" run={() => app.goto(0)} {...back} />
      <Tool label="Previous pass" keys={["p", ","]} icon="previous" run={toPrevious} {...back} />
      <Tool label="Next pass" keys={["n", "."]} icon="next" run={() => app.next()} {...forward} />
      <Tool label="Run to the end" keys={["End"]} icon="last" run={toEnd} {...forward} />
      <div class="title">
        <b>{title}</b>
        <span>{`${index ? app.step.name : format} · ${app.step.summary}`}</span>
      </div>
    </div>
  );
}

export function ViewTools() {
  const [app, view] = [useApp(), useView()];
  useAction("Zoom in", ["+", "="], () => view.viewport.zoomBy(1.25));
  useAction("Zoom out", ["-"], () => view.viewport.zoomBy(0.8));
  useAction("Back to the start of the graph", ["0"], () => view.toStart());
  const fullScreen = () =>
    document.fullscreenElement ? document.exitFullscreen() : app.root.requestFullscreen();
  return (
    <>
      <Tool label="Expand all" keys={["e"]} icon="expand" run={() => view.expandAll()} />
      <Tool label="Collapse all" keys={["c"]} icon="collapse" run={() => view.collapseAll()} />
      <Tool label="Fit" keys={["f"]} icon="fit" run={() => view.fit()} />
      <Tool label="Full screen" keys={["F"]} icon="fullScreen" run={() => app.busy(fullScreen())} />
    </>
  );
}
