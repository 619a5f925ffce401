/**
 * An output holds its widget only while the kernel has it. Otherwise, and in the saved file, the widget is
 * parked in the output's metadata, so that any reader of notebooks shows the picture that goes with it.
 */

import { LOSSES, type Loss, watchKernel } from "../kernel";
import type { Root } from "./contract";
import type { Context, Message, NotebookPanel, Output } from "./jupyterlab";

const WIDGET = "application/vnd.jupyter.widget-view+json";
const MARK = "ir-explorer";
const UNMARKED_PICTURE = /<img alt="[^"]* nodes" width="\d+" src="data:image\/svg/; // As version 0.1.0 saved it.
const NOTICE = /^<div role="alert".*?<\/div>/s;
const NOTICE_STYLE = `margin: 0 0 8px; padding: 8px 12px; border-left: 4px solid var(--jp-warn-color1);
  background: var(--jp-layout-color2); color: var(--jp-ui-font-color1)`;

type View = { model_id: string };

const parkedView = ({ metadata }: Output) => (metadata?.[MARK] as { view?: View } | undefined)?.view;
const viewOf = (output: Output) => (output.data?.[WIDGET] as View | undefined) ?? parkedView(output);

/** The pictures on screen in this node, as an output's data. */
function pictured(node?: HTMLElement): Output["data"] {
  const stills = [...(node?.querySelectorAll<Root>(".explorer") ?? [])].flatMap(
    (root) => root.still?.() ?? [],
  );
  if (!stills.length) return;
  const html = stills.map(({ caption, url, width }) => {
    const text = caption.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
    return `<p>${text}</p><img alt="${text}" width="${width}" src="${url}">`;
  });
  return { "text/html": html.join(""), "image/png": stills[0].url.split(",")[1] };
}

function parked(output: Output, node?: HTMLElement): Output {
  const picture = pictured(node);
  const data = { ...output.data, ...picture };
  delete data[WIDGET];
  if (picture) delete data["image/svg+xml"];
  return { ...output, data, metadata: { ...output.metadata, [MARK]: { view: viewOf(output) } } };
}

/** Says over the picture why the viewer has gone. Without a loss, takes that away. */
function explained(output: Output, loss?: Loss): Output {
  const html = String(output.data?.["text/html"] ?? "");
  if (!loss && !NOTICE.test(html)) return output;
  const [what, advice] = loss ? LOSSES[loss] : [];
  const notice = loss ? `<div role="alert" style="${NOTICE_STYLE}"><b>${what}</b> ${advice}</div>` : "";
  return { ...output, data: { ...output.data, "text/html": notice + html.replace(NOTICE, "") } };
}

const revived = (output: Output): Output => ({
  ...output,
  data: { ...explained(output).data, [WIDGET]: viewOf(output) },
});

export function keepPictures(panel: NotebookPanel, { model, ready, sessionContext }: Context): void {
  /** The outputs that are viewers, or containers with one on screen. */
  function* viewers() {
    for (const [cell, { outputArea: area }] of panel.content.widgets.entries())
      for (let at = 0; area && at < area.model.length; at++) {
        const [output, node] = [area.model.get(at).toJSON(), area.widgets[at]?.node];
        const id = viewOf(output)?.model_id;
        if (id === undefined) continue;
        const isMarked = output.metadata?.[MARK] || UNMARKED_PICTURE.test(String(output.data?.["text/html"]));
        if (isMarked || node?.querySelector(".explorer"))
          yield { cell, at, area, output, node, id, isShown: !!output.data?.[WIDGET] };
      }
  }

  // Changing the outputs themselves would draw their widgets anew.
  const toJSON = model.toJSON.bind(model);
  model.toJSON = () => {
    const saved = toJSON();
    for (const { cell, at, node, id } of viewers()) {
      const { outputs } = saved.cells[cell] ?? {};
      const output = outputs?.[at];
      if (output && viewOf(output)?.model_id === id)
        saved.cells[cell].outputs = outputs.with(
          at,
          output.data?.[WIDGET] ? parked(output, node) : explained(output),
        );
    }
    return saved;
  };

  const kernel = () => sessionContext.session?.kernel;
  let listed = new Set<string>(); // The widgets that the kernel had when it was last asked.
  const isInKernel = (id: string) => listed.has(id) || !!kernel()?.hasComm(id);
  function update(isLive = isInKernel, loss?: Loss): void {
    for (const { at, area, output, node, id, isShown } of [...viewers()]) {
      if (isShown === isLive(id)) continue;
      const { dirty } = model;
      area.model.set(at, isShown ? explained(parked(output, node), loss) : revived(output));
      model.dirty = dirty;
    }
  }
  async function askKernel(): Promise<void> {
    if ([...viewers()].every(({ isShown }) => isShown)) return;
    const asked = kernel()?.requestCommInfo({ target_name: "jupyter.widget" });
    // It fails if the kernel goes first.
    listed = new Set(Object.keys((await asked?.catch(() => null))?.content.comms ?? {}));
    update();
  }
  function lose(loss: Loss): void {
    listed.clear();
    update(() => false, loss);
  }
  function refresh(): void {
    update();
    askKernel();
  }

  /** Heard before the widget manager hears it, so the viewer is still there to give its picture. */
  function parkIfClosed(_: unknown, { msg: { header, content } }: { msg: Message }): void {
    if (header.msg_type !== "comm_close") return;
    listed.delete(content.comm_id as string);
    update((id) => id !== content.comm_id && isInKernel(id));
  }

  kernel()?.anyMessage.connect(parkIfClosed);
  ready.then(refresh);
  let due = 0;
  model.cells.changed.connect(() => {
    clearTimeout(due);
    due = setTimeout(() => panel.content.widgets.length && update());
  });
  sessionContext.kernelChanged.connect(() => {
    lose("stopped");
    askKernel();
    kernel()?.anyMessage.connect(parkIfClosed);
  });
  // A server that is out of reach may come back, so its viewers stay, and say so themselves.
  watchKernel(sessionContext, (loss) => (loss ? loss !== "unreachable" && lose(loss) : askKernel()));
}
