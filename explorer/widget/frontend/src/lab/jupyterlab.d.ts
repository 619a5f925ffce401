/** The parts of JupyterLab 4 that the extension uses. Its own packages would bring hundreds more. */

type Json = Record<string, unknown>;

export interface Signal<Value = unknown> {
  connect(slot: (sender: unknown, value: Value) => void): void;
  disconnect(slot: (sender: unknown, value: Value) => void): void;
}

/** A kernel, or a document's link to whichever kernel it has. */
export interface Watched {
  statusChanged: Signal<string>;
  connectionStatusChanged: Signal<string>;
}

export interface Message<Content = Json> {
  header: { msg_type: string };
  content: Content;
  buffers?: DataView[];
}

export interface Comm {
  commId: string;
  onMsg(message: Message<{ data: Json }>): void;
  onClose(): void;
  send(data: Json, metadata?: Json, buffers?: ArrayBuffer[]): void;
}

export interface Kernel extends Watched {
  name: string;
  anyMessage: Signal<{ msg: Message }>;
  hasComm(id: string): boolean;
  createComm(target: string, id: string): Comm;
  registerCommTarget(target: string, opened: (comm: Comm) => void): void;
  requestCommInfo(content: { target_name: string }): Promise<Message<{ comms?: Json }>>;
  requestExecute(
    content: { code: string; store_history: boolean },
    disposeOnDone: boolean,
    metadata: Json,
  ): {
    onIOPub(message: Message<{ metadata?: Json }>): void;
    done: Promise<Message<{ status: string; ename?: string; evalue?: string }>>;
  };
}

export interface Session {
  id: string;
  kernel: Kernel;
  isDisposed: boolean;
  disposed: Signal;
  statusChanged: Signal<string>;
  setPath(path: string): Promise<void>;
  dispose(): void;
}

export interface Services {
  ready: Promise<void>;
  kernelspecs: { specs: { default: string; kernelspecs: Json } };
  sessions: {
    startNew(model: Json, options: Json): Promise<Session>;
    shutdown(id: string): Promise<void>;
  };
}

export interface Output {
  data?: Json;
  metadata?: Json;
}

export interface Context {
  localPath: string;
  ready: Promise<void>;
  disposed: Signal;
  pathChanged: Signal;
  fileChanged: Signal;
  model: { dirty: boolean; cells: { changed: Signal }; toJSON(): { cells: { outputs?: Output[] }[] } };
  sessionContext: Watched & {
    session: { kernel: Kernel | null } | null;
    kernelChanged: Signal;
  };
}

export interface Widget {
  node: HTMLElement;
  title: { icon: unknown };
  isDisposed: boolean;
  disposed: Signal;
}

export interface DocumentWidget extends Widget {
  context: Context & { path: string };
  toolbar: { hide(): void };
}

export interface OutputArea {
  widgets: Widget[];
  model: { length: number; get(at: number): { toJSON(): Output }; set(at: number, output: Output): void };
}

export interface NotebookPanel {
  content: { widgets: { outputArea?: OutputArea }[] };
}

export interface Lab {
  serviceManager: Services;
  docRegistry: {
    addFileType(type: Json): void;
    addModelFactory(factory: object): void;
    addWidgetFactory(factory: object): void;
    addWidgetExtension(
      name: "Notebook",
      extension: { createNew(panel: NotebookPanel, context: Context): void },
    ): void;
  };
}

export interface Restorer {
  restore(
    tracker: object,
    options: { command: string; args(tab: DocumentWidget): Json; name(tab: DocumentWidget): string },
  ): void;
}

/** What JupyterLab shares with extensions, by the name of the package. */
export interface Packages {
  "@jupyterlab/application": { ILayoutRestorer: object };
  "@jupyterlab/apputils": {
    WidgetTracker: new (options: { namespace: string }) => Record<"add" | "save", (tab: Widget) => void>;
  };
  "@jupyterlab/coreutils": { PageConfig: { getOption(name: string): string } };
  "@jupyterlab/docregistry": {
    ABCWidgetFactory: new (options: Json) => object;
    DocumentWidget: new (options: { content: Widget; context: Context }) => DocumentWidget;
    TextModelFactory: new () => object;
  };
  "@jupyterlab/ui-components": {
    LabIcon: new (options: { name: string; svgstr: string }) => object;
    fileIcon: object;
  };
  "@lumino/widgets": { Widget: new () => Widget };
}
