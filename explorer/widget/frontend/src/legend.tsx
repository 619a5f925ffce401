/** Choosing an overlay, and its legend. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { classes, Field, IconButton, Link } from "./controls";
import { Heat } from "./graph/marks";
import { closedInView, useOnScreen } from "./graph/on-screen";
import {
  useAction,
  useAnswer,
  useApp,
  useDismissal,
  useEvent,
  useFocusLeaving,
  useRemembered,
  useStateFor,
  useView,
} from "./hooks";
import { Menu } from "./menus";
import type { OverlayChoice, ShownOverlay } from "./messages";
import { HEAT } from "./theme";
import { count, plural, quantity } from "./words";

const ESTIMATES = { parameters: "Parameters", flops: "FLOPs", activations: "Activation size" };

type Overlaying = ReturnType<typeof useOverlay>;

/** A kind that stays chosen shows each step's own measurement, and nothing on a step that has none. */
export function useOverlay() {
  const [app, view] = [useApp(), useView()];
  const [choice, setChoice] = useRemembered<Partial<OverlayChoice>>("overlay", {});
  const [heard, setHeard] = useRemembered<number | null>("overlay heard", null);
  const { kind, sizes = {}, given } = choice;
  const measurements = app.step.measurements ?? [];
  // Before the step there is another graph, of which its measurements say nothing.
  const measurement = measurements.find((each) => each.kind === kind && app.mode !== "before");
  const isEstimate = !!kind && kind in ESTIMATES;
  const [overlay] = useAnswer(async () => {
    if (given || !kind) return given;
    // An exported page has the estimates for one set of sizes.
    const asked = app.live ? Object.entries(sizes) : [];
    if (isEstimate) return app.busy(app.ask("overlay", { graph: app.after, kind, sizes: asked }));
    return measurement && app.busy(app.ask("measurement_overlay", { step: app.history.index, kind }));
  }, [choice, isEstimate && app.after, measurement?.id, measurement && app.history.index]);
  const heat = useMemo(() => (overlay ? new Heat(overlay) : null), [overlay]);
  const [, redraw] = useState({});
  useOnScreen(() => {
    const isRefitted = heat?.fit(closedInView(view));
    if (!isRefitted && view.heat === heat) return;
    view.heat = heat;
    view.repaint();
    redraw({});
  }, [heat]);

  /** Python is told, so that a page that it exports opens with the same. */
  function change(kind: string | null, sizes: OverlayChoice["sizes"]): void {
    setChoice({ kind, sizes });
    if (app.live) app.ask("choose_overlay", { kind, sizes });
  }
  const choose = (kind: string | null) => change(kind, sizes);
  const resize = (name: string, size: number) => change(kind ?? null, { ...sizes, [name]: size });
  function hear(choice: OverlayChoice | null): void {
    // After a reload Python says again what the user may since have changed.
    if (choice?.revision === heard) return;
    setHeard(choice?.revision ?? null);
    setChoice(choice ?? {});
  }
  useEvent("overlay", hear);
  // An exported page opens with its maker's overlay, even on a step that would bring its measurement forward.
  const isKept = useRef(false);
  async function keep(): Promise<void> {
    const choice = await app.ask("chosen_overlay");
    isKept.current = !!(choice?.kind || choice?.given) && measurements.length > 0;
    if (choice) hear(choice);
  }
  useLayoutEffect(() => void (app.live || app.busy(keep())), []);
  useEvent("measurement", (kind) => {
    if (!isKept.current) choose(kind);
    isKept.current = false;
  });
  return { kind, sizes, overlay, heat, measurements, choose, resize };
}

export function OverlayMenu({ kind, measurements, choose }: Overlaying) {
  const cycle = [...Object.keys(ESTIMATES), null];
  useAction("Next overlay", ["o"], () => choose(cycle[(cycle.indexOf(kind ?? null) + 1) % cycle.length]));
  const kinds = [...Object.entries(ESTIMATES), ...measurements.map(({ kind }) => [kind, `Measured ${kind}`])];
  const choices = () =>
    kinds.map(([each, label]) => ({
      label,
      checked: each === kind,
      run: () => choose(each === kind ? null : each),
    }));
  return <Menu label="Overlay" icon="layers" choices={choices} />;
}

export function Legend({ overlay, heat, sizes, choose, resize }: Overlaying) {
  const [isListing, setListing] = useState(false);
  const strip = useRef<HTMLDivElement>(null);
  const app = useApp();
  useFocusLeaving([strip], () => setListing(false));
  useDismissal(isListing && !!overlay?.unmeasured.length, () => [setListing(false), app.focus()]);
  if (!overlay || !heat) return null;
  const { scale, isIdle } = heat;
  const { title, unit, combine, unknown, unmeasured, total, nodes } = overlay;
  const amount = quantity(total, unit);
  const bounded = combine === "max" ? `${amount} at most` : unknown ? `at least ${amount}` : amount;
  const missing = `Not measured: ${plural(unknown, "node")}`;
  return (
    <div class="legend" role="group" aria-label="Legend" ref={strip}>
      <div class="parts">
        <b>{`${title}: ${unknown && !nodes.length ? "unknown" : bounded}`}</b>
        <div
          class={classes("scale muted", isIdle && "idle")}
          title={isIdle ? "No box on screen has an amount" : "The colours span the boxes on screen"}
        >
          <span>{isIdle ? "–" : quantity(scale.low, unit)}</span>
          <div class="ramp">
            {HEAT.map((background) => (
              <i style={{ background }} />
            ))}
          </div>
          <span>{isIdle ? "–" : quantity(scale.high, unit) + (scale.logarithmic ? ", log" : "")}</span>
        </div>
        {Object.entries(overlay.sizes).map(([name, size]) => (
          <SizeField
            key={name}
            name={name}
            size={Object.hasOwn(sizes, name) ? sizes[name] : size}
            resize={resize}
          />
        ))}
        {unmeasured.length > 0 ? (
          <Link aria-expanded={isListing} onClick={() => setListing(!isListing)}>
            {`${missing} (${commonest(unmeasured)})`}
          </Link>
        ) : (
          unknown > 0 && <span class="muted">{missing}</span>
        )}
      </div>
      <IconButton label="No overlay" icon="close" onClick={() => choose(null)} />
      {isListing && unmeasured.length > 0 && <Unmeasured {...overlay} />}
    </div>
  );
}

/** The ops that most of them are. */
function commonest(nodes: ShownOverlay["unmeasured"]): string {
  const ops = [...Map.groupBy(nodes, ([, op]) => op)].sort(([, a], [, b]) => b.length - a.length);
  return (
    ops
      .slice(0, 2)
      .map(([op]) => op)
      .join(", ") + (ops.length > 2 ? " and others" : "")
  );
}

function Unmeasured({ unknown, unmeasured }: ShownOverlay) {
  const app = useApp();
  return (
    <div class="card floating" role="dialog" aria-label="Not measured" tabIndex={-1}>
      <h4>{unmeasured.length < unknown ? `The first ${count(unmeasured.length)} not` : "Not"} measured</h4>
      {unmeasured.map(([node, op, name]) => (
        <button key={node} onClick={() => app.show({ node })}>
          {op} <small>{name}</small>
        </button>
      ))}
    </div>
  );
}

/** Enter applies it, and so does leaving it. What is no size goes back to the last one. */
function SizeField({ name, size, resize }: { name: string; size: number } & Pick<Overlaying, "resize">) {
  const [text, setText] = useStateFor([size], String(size));
  function apply(): void {
    if (!/^\s*\d{1,15}\s*$/.test(text)) setText(String(size));
    else if (Number(text) !== size) resize(name, Number(text));
  }
  const onKeyDown = ({ key }: KeyboardEvent) => key === "Enter" && apply();
  return (
    <label>
      <span class="muted">{name}</span>
      {useApp().live ? (
        <Field type="number" min={0} value={text} edit={setText} onChange={apply} onKeyDown={onKeyDown} />
      ) : (
        size
      )}
    </label>
  );
}
