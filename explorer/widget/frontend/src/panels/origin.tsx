/** Where a node came from: its module, the lines of code that made it, and what else its file says. */

import { classes, Section } from "../controls";
import { useRemembered } from "../hooks";
import type { Origin, StackLine } from "../messages";
import { count } from "../words";

const lastPart = (name: string) => name.slice(name.lastIndexOf(".") + 1);

/** A long name breaks after its dots and slashes. */
const breakable = (name: string) => name.split(/(?<=[./])/).flatMap((part) => [part, <wbr />]);

/** The innermost module. Its tooltip lists those around it. */
export function ModulePath({ modules }: Origin) {
  const [path, className] = modules.at(-1) ?? [];
  if (!path && !className) return null;
  const around = modules.map(([path, className]) => [path, className].filter(Boolean).join(": "));
  return (
    <p class="module" title={around.join("\n")}>
      <span class="muted">in </span>
      {path && <span class="path">{breakable(path)}</span>}{" "}
      {className && <span class="tag">{lastPart(className)}</span>}
    </p>
  );
}

/** Innermost last, as Python prints it. A framework's frames are shown on request, or if there are no others. */
export function Stack({ stack }: Origin) {
  const [showsAll, showAll] = useRemembered("whole stack", false);
  const own = stack.filter(([, , , , isPlumbing]) => !isPlumbing);
  const hidden = own.length && stack.length - own.length;
  const frame = (each: StackLine) => {
    const [file, label, line, code, isPlumbing] = each;
    const folder = label.slice(0, label.lastIndexOf("/") + 1);
    return (
      <li class={classes(isPlumbing && "plumbing", each === own.at(-1) && "innermost")}>
        <div class="place" title={`${file}:${line}`}>
          <span>{folder}</span>
          <span>{`${label.slice(folder.length)}:${line}`}</span>
        </div>
        {code && <code>{code}</code>}
      </li>
    );
  };
  return (
    <Section title="Source">
      {stack.length > 0 && <ol class="stack">{(showsAll || !hidden ? stack : own).map(frame)}</ol>}
      {hidden > 0 && (
        <button class="link frames" aria-expanded={showsAll} onClick={() => showAll(!showsAll)}>
          {`${showsAll ? "Hide" : "Show"} ${count(hidden)} framework ${hidden > 1 ? "frames" : "frame"}`}
        </button>
      )}
    </Section>
  );
}

/** It starts closed where the module and the stack have said most of it. */
export function Metadata({ metadata, stack }: Origin) {
  const [chosen, choose] = useRemembered<boolean | undefined>("metadata open", undefined);
  const [entries, isOpen] = [Object.entries(metadata), chosen ?? !stack.length];
  const toggle = (event: Event) => {
    event.preventDefault();
    choose(!isOpen);
  };
  return (
    <details class="metadata" hidden={!entries.length} open={isOpen}>
      <summary onClick={toggle}>Metadata</summary>
      <dl>{entries.map(([name, text]) => [<dt>{breakable(name)}</dt>, <dd>{text}</dd>])}</dl>
    </details>
  );
}
