/** Choosing an overlay, and its legend. */

import { useLayoutEffect } from "preact/hooks";
import { Field, IconButton } from "./controls";
import { Heat } from "./graph/marks";
import { useAction, useAnswer, useApp, useEvent, useRemembered, useStateFor, useView } from "./hooks";
import { Menu } from "./menus";
import type { OverlayChoice } from "./messages";
import { HEAT } from "./theme";
import { plural, quantity } from "./words";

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
    if (isEstimate)
      return app.busy(app.ask("overlay", { graph: app.after, kind, sizes: Object.entries(sizes) }));
    return measurement && app.busy(app.ask("measurement_overlay", { step: app.history.index, kind }));
  }, [choice, isEstimate && app.after, measurement?.id, measurement && app.history.index]);
  useLayoutEffect(() => {
    view.heat = overlay ? new Heat(overlay) : null;
    view.repaint();
  }, [overlay]);

  const choose = (kind: string | null) => setChoice({ kind, sizes: overlay ? sizes : {} });
  const resize = (name: string, size: number) =>
    setChoice({ kind, sizes: { ...overlay?.sizes, ...sizes, [name]: size } });
  useEvent("overlay", (choice) => {
    // After a reload Python says again what the user may since have changed.
    if (choice?.revision === heard) return;
    setHeard(choice?.revision ?? null);
    setChoice(choice ?? {});
  });
  useEvent("measurement", choose);
  return { kind, sizes, overlay, measurements, choose, resize };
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

export function Legend({ overlay, sizes, choose, resize }: Overlaying) {
  if (!overlay) return null;
  const { title, unit, combine, unknown, total, low, high, logarithmic, nodes } = overlay;
  const amount = quantity(total, unit);
  const bounded = combine === "max" ? `${amount} at most` : unknown ? `at least ${amount}` : amount;
  return (
    <div class="legend floating" role="group" aria-label="Legend">
      <div>
        <b>{`${title}: ${unknown && !nodes.length ? "unknown" : bounded}`}</b>
        <IconButton label="No overlay" icon="close" onClick={() => choose(null)} />
      </div>
      <div class="ramp">
        {HEAT.map((background) => (
          <i style={{ background }} />
        ))}
      </div>
      <div class="muted">
        <span>{quantity(low, unit)}</span>
        {logarithmic && <span>log</span>}
        <span>{quantity(high, unit)}</span>
      </div>
      {Object.entries(overlay.sizes).map(([name, size]) => (
        <SizeField
          key={name}
          name={name}
          size={Object.hasOwn(sizes, name) ? sizes[name] : size}
          resize={resize}
        />
      ))}
      {unknown > 0 && <small>Not measured: {plural(unknown, "node")}</small>}
    </div>
  );
}

function SizeField({ name, size, resize }: { name: string; size: number } & Pick<Overlaying, "resize">) {
  const [text, setText] = useStateFor([size], String(size));
  const apply = () => resize(name, Math.max(0, Math.round(Number(text))));
  return (
    <label>
      <span class="muted">{name}</span>
      <Field type="number" min={0} value={text} edit={setText} onChange={apply} disabled={!useApp().live} />
    </label>
  );
}
