/** Time by module: each bar is as wide as its share of the bar above. A click zooms in, and lights its nodes. */

import { useApp, useStateFor } from "../hooks";
import type { ModuleBar } from "../messages";
import { percent, quantity } from "../words";
import { spotlight } from "./listing";

const DEEPEST = 7;
const LETTERS = 50; // So many fit across the panel. A name is shown whole, or not at all.
const NARROWEST = 0.004; // Of the panel.

const nodesIn = ({ nodes, parts }: ModuleBar): number[] => [...nodes, ...parts.flatMap(nodesIn)];

const pathText = ([root, ...below]: ModuleBar[]): string =>
  below
    .map(({ name }) => name)
    .join("/")
    .replace(/\/(?=\d+(\/|$))/g, ".") || root.name;

export function Icicle({ root }: { root: ModuleBar }) {
  const app = useApp();
  const [path, setPath] = useStateFor([root], [root]);
  const top = path.at(-1) as ModuleBar;
  function open(to: ModuleBar[]): void {
    const bar = to.at(-1) as ModuleBar;
    setPath(bar.parts.length ? to : to.slice(0, Math.max(to.length - 1, 1)));
    const nodes = nodesIn(bar);
    if (bar === root) app.light(null);
    else spotlight(app, { nodes, label: pathText(to) });
    if (bar !== root) app.reveal({ node: nodes[0] });
  }
  const button = (to: ModuleBar[]) => {
    const { name, seconds } = to.at(-1) as ModuleBar;
    const share = seconds / (root.seconds || 1);
    const label = `${pathText(to)}: ${quantity(seconds, "s")}, ${percent(share)}`;
    const part = seconds / (top.seconds || 1);
    return (
      <button
        title={label}
        aria-label={label}
        style={{ "--share": Math.sqrt(Math.min(part, 1)) }}
        class={part > 1 ? "above" : ""}
        onClick={() => open(to)}
      >
        {part * LETTERS > name.length + 0.5 && name}
        {part * LETTERS > name.length + 10 && <small>{quantity(seconds, "s")}</small>}
      </button>
    );
  };
  const column = (to: ModuleBar[]) => {
    const { parts, seconds } = to.at(-1) as ModuleBar;
    const shown = to.length - path.length < DEEPEST ? parts : [];
    const wide = shown.filter((each) => each.seconds >= NARROWEST * top.seconds);
    return (
      <>
        {button(to)}
        <div class="parts">
          {wide.map((each) => (
            <div style={{ width: `${(100 * each.seconds) / seconds}%` }}>{column([...to, each])}</div>
          ))}
        </div>
      </>
    );
  };
  return (
    <div class="icicle" role="group" aria-label="Time by module">
      {path.slice(0, -1).map((_, at) => button(path.slice(0, at + 1)))}
      {column(path)}
    </div>
  );
}
