/** Mouse, touch and wheel on the graph. */

import type { App } from "../app";
import { plural } from "../words";
import { type Hit, hitAt } from "./locate";
import { namesIn } from "./names";
import { itemTarget } from "./scene";
import type { GraphView } from "./view";

const CLICK_SLACK = 4;

/** Returns the tooltip, for the caller to place beside the canvas. */
export function handlePointer(app: App, view: GraphView): HTMLElement {
  const { viewport } = view;
  const { canvas } = viewport;
  const tooltip = Object.assign(document.createElement("div"), { className: "tooltip", hidden: true });
  const pressed = new Map<number, [number, number]>();
  let travelled = 0;

  const hit = ({ offsetX, offsetY }: MouseEvent): Hit =>
    view.root
      ? hitAt(view.root, ...viewport.toGraph(offsetX, offsetY), 4 / viewport.zoom, app.mode)
      : { around: [] };

  function hover(found: Hit, x = 0, y = 0): void {
    const box = found.box?.box;
    const values =
      found.net?.values ?? box?.values ?? (found.row?.value === undefined ? undefined : [found.row.value]);
    if (box !== view.hovered.box || values?.[0] !== view.hovered.values?.[0]) {
      view.hovered = { box, values };
      view.repaint();
    }
    canvas.style.cursor = box || values ? "pointer" : "";
    const lines = describe(view, found);
    tooltip.hidden = !lines.length;
    if (!lines.length) return;
    tooltip.textContent = lines.join("\n");
    const left = Math.max(0, Math.min(x + 14, viewport.width - tooltip.offsetWidth - 4));
    tooltip.style.translate = `${left}px ${y > viewport.height - 90 ? y - tooltip.offsetHeight - 10 : y + 18}px`;
  }

  function click({ box: placed, row, net }: Hit): void {
    const box = placed?.box;
    const value = row?.value ?? (net ?? box)?.values?.[0];
    if (row?.item !== undefined) app.show(itemTarget(row.item));
    else if (value !== undefined && value >= 0) {
      if (box?.kind === "in") app.show({ value });
      else app.select({ value });
    } else if (box?.group) {
      if (box.item !== undefined) app.select({ node: box.item });
      view.toggle(box.group);
    } else app.select(box?.item === undefined ? null : itemTarget(box.item));
  }

  canvas.onpointerdown = (event) => {
    if (event.button > 1) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, [event.clientX, event.clientY]);
    travelled = pressed.size > 1 ? Number.POSITIVE_INFINITY : 0;
    app.focus();
  };
  canvas.onpointermove = (event) => {
    const last = pressed.get(event.pointerId);
    if (!last) return hover(hit(event), event.offsetX, event.offsetY);
    const [dx, dy] = [event.clientX - last[0], event.clientY - last[1]];
    travelled += Math.hypot(dx, dy);
    if (travelled <= CLICK_SLACK) return;
    pressed.set(event.pointerId, [event.clientX, event.clientY]);
    tooltip.hidden = true;
    viewport.pan(dx / pressed.size, dy / pressed.size);
    const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
    if (other) {
      const [x, y] = [other[0] - event.clientX, other[1] - event.clientY];
      const factor = Math.hypot(x, y) / (Math.hypot(x + dx, y + dy) || 1);
      viewport.zoomBy(factor, event.offsetX + x / 2, event.offsetY + y / 2);
    }
  };
  canvas.onpointerup = (event) => {
    if (!pressed.delete(event.pointerId) || travelled > CLICK_SLACK || event.button) return;
    click(hit(event));
    hover({ around: [] });
  };
  canvas.oncontextmenu = (event) => {
    const { box: placed, row, net } = hit(event);
    const box = placed?.box;
    const value = row?.value ?? (net ?? box)?.values?.[0];
    const item = row?.item ?? (box?.group ? undefined : box?.item);
    const target = value !== undefined && value >= 0 ? { value } : item !== undefined && itemTarget(item);
    if (!target || !app.live || app.region) return;
    event.preventDefault();
    pressed.clear();
    hover({ around: [] });
    app.select(target);
    app.emit("edit", { target, x: event.clientX, y: event.clientY });
  };
  canvas.onpointercancel = (event) => pressed.delete(event.pointerId);
  canvas.onpointerleave = () => hover({ around: [] });
  canvas.addEventListener(
    "wheel",
    (event) => {
      const zooming = event.ctrlKey || event.metaKey;
      // Until the graph has focus, a plain wheel scrolls the notebook.
      if (!zooming && app.live && !app.root.matches(":focus-within")) return;
      event.preventDefault();
      tooltip.hidden = true;
      const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
      if (zooming)
        viewport.zoomBy(Math.exp(-Math.max(-30, Math.min(30, dy)) / 130), event.offsetX, event.offsetY);
      else if (event.shiftKey) viewport.pan(-dx - dy, 0);
      else viewport.pan(-dx, -dy);
    },
    { passive: false },
  );
  return tooltip;
}

function describe(view: GraphView, { box: placed, row, net }: Hit): string[] {
  if (net) {
    const label = net.was === undefined ? net.label : `${net.was || "?"} → ${net.label || "?"}`;
    return [
      label,
      net.note ?? "",
      ...namesIn(view, [net.label, net.was ?? ""]).map((entry) => entry.join(" = ")),
      net.stubs ? `Also read by ${plural(net.stubs, "distant box", "distant boxes")}` : "",
    ].filter(Boolean);
  }
  if (row?.kind === "stub") return [`Go to ${row.text}`];
  const box = placed?.box;
  if (!box?.group || placed?.inner) return [];
  const words = ["added", "removed", "changed", "types refined"];
  const changes = box.changes?.flatMap((number, at) => (number ? `${number} ${words[at]}` : [])) ?? [];
  return [
    `${box.title}${box.role ? ` (${box.role})` : ""}: ${plural(box.count ?? 0, "node")}`,
    changes.join(", "),
  ].filter(Boolean);
}
