/** Model files, as documents that JupyterLab opens in tabs. */

import type { Load } from "./entry";
import type { Context, Lab, Restorer } from "./jupyterlab";
import { Tab } from "./tab";

const FACTORY = "IR Explorer";
const [OWN, GENERIC] = ["ir-explorer-model", "ir-explorer-generic"];
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 16 16">
<path d="M8 4v2.5L4 9v2M8 6.5L12 9v2" fill="none" stroke="#888" stroke-width="1.3"/>
<g class="jp-icon-selectable" fill="#2f7de1"><rect x="4.5" y="1.5" width="7" height="3.5" rx="1"/>
<rect x="1" y="10.5" width="6" height="3.5" rx="1"/><rect x="9" y="10.5" width="6" height="3.5" rx="1"/></g></svg>`;

/** A suffix with no dot is a whole name. */
function fileType(name: string, suffixes: string[], icon: object) {
  const whole = suffixes.filter((each) => !each.startsWith(".")).map((each) => each.replace(/\W/g, "\\$&"));
  const extensions = suffixes.filter((each) => each.startsWith("."));
  return { name, extensions, icon, ...(whole.length && { pattern: `^(${whole.join("|")})$` }) };
}

/** JupyterLab would copy the file as a checkpoint, and on Ctrl+S write the empty document over it. */
function neverWrite(context: Context): void {
  for (const method of ["save", "saveAs", "createCheckpoint"])
    Object.defineProperty(context, method, { value: async () => {}, configurable: true });
}

export async function modelTabs(load: Load) {
  const [
    { ILayoutRestorer },
    { WidgetTracker },
    { PageConfig },
    documents,
    { LabIcon, fileIcon },
    { Widget },
  ] = await Promise.all([
    load("@jupyterlab/application"),
    load("@jupyterlab/apputils"),
    load("@jupyterlab/coreutils"),
    load("@jupyterlab/docregistry"),
    load("@jupyterlab/ui-components"),
    load("@lumino/widgets"),
  ]);

  /** With no format, the browser does not download the file. */
  class Unread extends documents.TextModelFactory {
    get name() {
      return OWN;
    }
    get fileFormat() {
      return null;
    }
  }

  function activate({ docRegistry, serviceManager }: Lab, restorer: Restorer | null): void {
    const { own = [], generic = [] } = JSON.parse(PageConfig.getOption("irExplorerSuffixes") || "{}");
    const icon = new LabIcon({ name: "ir-explorer:model", svgstr: ICON });
    const tracker = new WidgetTracker({ namespace: "ir-explorer" });

    class Factory extends documents.ABCWidgetFactory {
      createNewWidget(context: Context) {
        neverWrite(context);
        const content = new Widget();
        const tab = new Tab(content, context, serviceManager);
        Object.assign(content, { onActivateRequest: () => tab.focus() });
        const widget = new documents.DocumentWidget({ content, context });
        widget.title.icon = content.title.icon = icon;
        widget.toolbar.hide();
        tracker.add(widget);
        context.pathChanged.connect(() => tracker.save(widget));
        return widget;
      }
    }
    docRegistry.addFileType({ ...fileType(OWN, own, icon), displayName: "Model", fileFormat: "base64" });
    docRegistry.addFileType({ ...fileType(GENERIC, generic, fileIcon), displayName: "File" });
    docRegistry.addModelFactory(new Unread());
    docRegistry.addWidgetFactory(
      new Factory({
        name: FACTORY,
        modelName: OWN,
        fileTypes: [OWN, GENERIC],
        defaultFor: [OWN],
        readOnly: true,
      }),
    );
    restorer?.restore(tracker, {
      command: "docmanager:open",
      args: ({ context }) => ({ path: context.path, factory: FACTORY }),
      name: ({ context }) => context.path,
    });
  }
  return {
    id: "ir-explorer:files",
    description: "Opens model files in tabs of their own.",
    autoStart: true,
    optional: [ILayoutRestorer],
    activate,
  };
}
