/** A model's tab: it starts a kernel, has that open the file, and shows the widget. */

import type { Comm, Context, Kernel, Services, Session, Widget } from "./jupyterlab";
import { CommModel } from "./model";

const TARGET = "jupyter.widget";
// The kernel starts in the model's folder, and must not import the Python files that came with the model.
const OPEN = `import sys
sys.path[:] = filter(None, sys.path)
from explorer.jupyter.tab import open_requested
open_requested()`;
const NOTICE = `max-width: 44em; margin: 20vh auto 0; padding: 0 24px; text-align: center;
  white-space: pre-wrap; overflow-wrap: anywhere; color: var(--jp-ui-font-color1); line-height: 1.5`;

const element = <Tag extends keyof HTMLElementTagNameMap>(tag: Tag, textContent = "", style = "") => {
  const made = Object.assign(document.createElement(tag), { textContent });
  made.style.cssText = style;
  return made;
};

export class Tab {
  private session?: Promise<Session>;
  private readonly comms = new Map<string, Comm>();
  private unmount?: () => void;
  /** Counts what has been shown, so that an opening which is overtaken stops. */
  private turn = 0;

  constructor(
    private readonly content: Widget,
    private readonly context: Context,
    private readonly services: Services,
  ) {
    context.ready.then(() => {
      if (content.isDisposed) return;
      this.open();
      context.fileChanged.connect(() => content.isDisposed || this.open());
    });
    context.pathChanged.connect(() => this.withSession((session) => session.setPath(this.sessionPath)));
    content.disposed.connect(() => this.show());
    // Views of one file share its context, and its kernel.
    context.disposed.connect(() => this.withSession(({ id }) => services.sessions.shutdown(id)));
  }

  focus(): void {
    this.content.node.querySelector<HTMLElement>(".explorer, button")?.focus();
  }

  private get name(): string {
    return this.context.localPath.split("/").at(-1) as string;
  }

  /** Spelt as no editor spells it: one would connect to this session, and close the comms that it does not know. */
  private get sessionPath(): string {
    return `./${this.context.localPath}`;
  }

  /** It may have failed to start, or have been shut down since. */
  private withSession(use: (session: Session) => Promise<void>): void {
    this.session?.then(use).catch(() => {});
  }

  private show(...children: HTMLElement[]): number {
    const { node } = this.content;
    if (node.contains(document.activeElement)) node.focus();
    this.unmount?.();
    this.unmount = undefined;
    node.replaceChildren(...children);
    return ++this.turn;
  }

  private fail(title: string, cause: string): void {
    const notice = Object.assign(element("div", "", NOTICE), { role: "alert" });
    const retry = element("button", "Open again");
    Object.assign(retry, { className: "jp-mod-styled jp-mod-accept", onclick: () => this.open() });
    notice.append(element("h3", title), element("p", cause), retry);
    this.show(notice);
  }

  private async open(): Promise<void> {
    let turn = this.show(Object.assign(element("div", `Opening ${this.name}…`, NOTICE), { role: "status" }));
    try {
      this.session ??= this.start();
      const { kernel } = await this.session;
      const comm = await this.openWidget(kernel);
      const model = new CommModel(comm, { kernel });
      await model.ready;
      const url = URL.createObjectURL(new Blob([model.get("_esm")], { type: "text/javascript" }));
      const page = await import(url).finally(() => URL.revokeObjectURL(url));
      if (turn !== this.turn) return;
      const el = element("div", "", "height: 100%; resize: none");
      turn = this.show(el);
      const unmount = await page.default.render({ model, el });
      if (turn !== this.turn) return unmount();
      this.unmount = unmount;
      el.querySelector<HTMLElement>(".explorer")?.style.setProperty("border", "0");
      comm.onClose = () => turn === this.turn && this.fail(`${this.name} was closed`, "");
      if (this.content.node.parentElement?.contains(document.activeElement)) this.focus();
    } catch (error) {
      if (turn === this.turn) this.fail(`${this.name} cannot be opened`, (error as Error).message);
    }
  }

  /** After a reload of the page, the server gives the session that the file already has. */
  private async start(): Promise<Session> {
    const { services, comms } = this;
    await services.ready;
    const { kernelspecs, default: usual } = services.kernelspecs.specs;
    const kernel = { name: "python3" in kernelspecs ? "python3" : usual };
    const session = await services.sessions
      .startNew(
        { path: this.sessionPath, name: this.name, type: "file", kernel },
        { kernelConnectionOptions: { handleComms: true } },
      )
      .catch((error) => {
        this.session = undefined;
        throw error;
      });
    session.kernel.registerCommTarget(TARGET, (comm) => comms.set(comm.commId, comm));
    const stopped = (cause: string) => {
      comms.clear();
      if (!this.content.isDisposed) this.fail(`The kernel of ${this.name} has stopped`, cause);
    };
    session.statusChanged.connect((_, status) => {
      if (status === "autorestarting") stopped("It may have run out of memory.");
      else if (status === "restarting") stopped("It was restarted.");
    });
    session.disposed.connect(() => {
      this.session = undefined;
      stopped("It was shut down.");
    });
    return session;
  }

  private async openWidget(kernel: Kernel): Promise<Comm> {
    // The name goes beside the code, never in it.
    const run = kernel.requestExecute({ code: OPEN, store_history: false }, true, { file: this.name });
    let id = "";
    run.onIOPub = ({ content }) => {
      id = (content.metadata?.widget as string) ?? id;
    };
    const { status, ename, evalue = status } = (await run.done).content;
    if (ename === "ModuleNotFoundError" && /'explorer[.']/.test(evalue))
      throw new Error(`The kernel "${kernel.name}" runs a Python in which ir-explorer is not installed.`);
    if (status !== "ok") throw new Error(evalue || ename);
    if (!this.comms.has(id)) this.comms.set(id, kernel.createComm(TARGET, id));
    return this.comms.get(id) as Comm;
  }
}
