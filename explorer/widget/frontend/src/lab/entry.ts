/** The JupyterLab extension, as the module federation container that JupyterLab loads. */

import { modelTabs } from "./files";
import type { Context, Lab, NotebookPanel, Packages } from "./jupyterlab";
import { keepPictures } from "./pictures";

type Offer = { loaded?: unknown; get(): Promise<() => unknown> };
type Scope = Record<string, Record<string, Offer> | undefined>;

export type Load = <Name extends keyof Packages>(name: Name) => Promise<Packages[Name]>;

let scope: Scope = {};

/** Of several versions, the one that JupyterLab itself uses. */
const load: Load = async (name) => {
  const offers = Object.values(scope[name] ?? {});
  return (await (offers.find(({ loaded }) => loaded) ?? offers[0]).get())() as never;
};

const pictures = {
  id: "ir-explorer:pictures",
  description: "Saves each viewer's picture with its notebook, and shows it when there is no kernel.",
  autoStart: true,
  activate: ({ docRegistry }: Lab) =>
    docRegistry.addWidgetExtension("Notebook", {
      createNew: (panel: NotebookPanel, context: Context) => keepPictures(panel, context),
    }),
};

const container = {
  init(shared: Scope) {
    scope = shared;
  },
  async get() {
    // Voila loads extensions too, and has no documents.
    const plugins = scope["@jupyterlab/docmanager"] ? [pictures, await modelTabs(load)] : [];
    return () => plugins;
  },
};

declare const PAGE_DIGEST: string;
const host = window as { _JUPYTERLAB?: Record<string, unknown>; irExplorerPages?: Record<string, unknown> };

// A widget of the same build takes the page's code from here, ready compiled, and need not unpack its own.
const page = new URL(`page.js?v=${PAGE_DIGEST}`, (document.currentScript as HTMLScriptElement).src);
import(page.href).then(
  (module) => Object.assign(host, { irExplorerPages: { [PAGE_DIGEST]: module } }),
  console.warn,
);

host._JUPYTERLAB ??= {};
host._JUPYTERLAB["ir-explorer"] = container;
