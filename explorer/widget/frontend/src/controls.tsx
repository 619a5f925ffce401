/** Small parts that the toolbar and the panels share. */

import { type ComponentChildren, type ComponentProps, toChildArray } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "./hooks";

export type Parent<Props = object> = Props & { children?: ComponentChildren };
type ButtonProps = ComponentProps<"button">;

/** Path data on a 16 × 16 grid. */
export const ICONS = {
  close: "M4 4l8 8M12 4l-8 8",
  first: "M4 3v10M12 3.5v9L6 8z",
  previous: "M11 3.5v9L4.5 8z",
  next: "M5 3.5v9L11.5 8z",
  last: "M12 3v10M4 3.5v9L10 8z",
  expand: "M2.5 2.5h11v11h-11zM5.5 8h5M8 5.5v5",
  collapse: "M2.5 2.5h11v11h-11zM5.5 8h5",
  fit: "M2 5V2h3M11 2h3v3M14 11v3h-3M5 14H2v-3M6 6h4v4H6z",
  fullScreen: "M9.5 2.5h4v4M13.5 2.5 9.5 6.5M6.5 13.5h-4v-4M2.5 13.5l4-4",
  layers: "M8 2l6 3.5L8 9 2 5.5zM2 9.5 8 13l6-3.5",
  sliders: "M2 5h6M12 5h2M2 11h2M8 11h6M10 3v4M6 9v4",
  download: "M8 2v8M5 7l3 3 3-3M2.5 11v2.5h11V11",
  help: "M5.7 6a2.3 2.3 0 1 1 3.5 2c-.8.5-1.2.9-1.2 1.8M8 12.4v.1",
  left: "M2 3h12v10H2zM6 3v10",
  right: "M2 3h12v10H2zM10 3v10",
  stepOver: "M2 9a5.5 5.5 0 0 1 11-1.5M13.5 4v3.7H9.8M8 12.5v.1",
  stepBack: "M14 9A5.5 5.5 0 0 0 3 7.5M2.5 4v3.7h3.7M8 12.5v.1",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  text: "M2.5 3.5h8M5 6.5h8.5M5 9.5h6M2.5 12.5h5",
  pencil: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  more: "M3 8h.6M7.7 8h.6M12.4 8h.6",
  funnel: "M2 3h12L9.5 8.5V13l-3-1.5v-3z",
  code: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
};
export type IconName = keyof typeof ICONS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg viewBox="0 0 16 16" aria-hidden="true">
    <path d={ICONS[name]} />
  </svg>
);

export const IconButton = ({ label, icon, ...props }: { label: string; icon: IconName } & ButtonProps) => (
  <button class="icon" aria-label={label} title={label} {...props}>
    <Icon name={icon} />
  </button>
);

type ToolProps = { label: string; keys: string[]; icon?: IconName; run(): unknown } & ButtonProps;

/** A button that is also a key, and is on the help card. */
export function Tool({ label, keys, icon, run, ...props }: ToolProps) {
  useAction(label, keys, run);
  const shared = { "aria-label": label, title: `${label} (${keys[0]})`, onClick: () => run(), ...props };
  return icon ? <IconButton label={label} icon={icon} {...shared} /> : <button {...shared} />;
}

export const Link = (props: ButtonProps) => <button class="link" {...props} />;
export const Note = ({ children }: Parent) => <p class="muted">{children}</p>;
export const Problem = ({ children }: Parent) => <p class="problem">{children}</p>;
export const problems = (messages: string[]) => messages.map((text) => <Problem>{text}</Problem>);

/** The names that are not false, as an element's `class`. */
export const classes = (...names: (string | false | undefined)[]): string => names.filter(Boolean).join(" ");

/** A heading and its content, or nothing if there is no content. */
export const Section = ({ title, children }: Parent<{ title: string }>) =>
  toChildArray(children).some(Boolean) ? [<h4>{title}</h4>, children] : null;

/** A line of a `dl`, or nothing if there is no value. */
export const Fact = ({ name, children }: Parent<{ name: string }>) =>
  children ? [<dt>{name}</dt>, <dd>{children}</dd>] : null;

/** A name whose end, which tells most, stays in sight. */
export const Tail = ({ name }: { name: string }) => (
  <span class="tail" title={name}>
    <bdi>{name}</bdi>
  </span>
);

/** Its content is drawn only while it is open. */
export function Fold({ summary, children }: Parent<{ summary: string }>) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="more" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  );
}

type SelectProps = { options: string[]; chosen: number; choose(at: number): unknown };

export const Select = ({ options, chosen, choose, ...props }: SelectProps & ComponentProps<"select">) => (
  <select value={chosen} onChange={(event) => choose(event.currentTarget.selectedIndex)} {...props}>
    {options.map((label, at) => (
      <option value={at}>{label}</option>
    ))}
  </select>
);

type FieldProps = { label?: string; edit(text: string): void } & ComponentProps<"input">;

export const Field = ({ label, edit, ...props }: FieldProps) => (
  <input
    aria-label={label}
    spellcheck={false}
    onInput={(event) => edit(event.currentTarget.value)}
    {...props}
  />
);

export const Labelled = ({ label, children }: Parent<{ label: string }>) => (
  <label>
    <span>{label}</span>
    {children}
  </label>
);

export function Form({ submit, children }: Parent<{ submit(): unknown }>) {
  const onSubmit = (event: Event) => {
    event.preventDefault();
    submit();
  };
  // JupyterLab swallows the Enter that would submit a form.
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && !event.isComposing && event.target instanceof HTMLInputElement)
      onSubmit(event);
  };
  return <form {...{ onSubmit, onKeyDown, children }} />;
}

type SegmentsProps<Key> = {
  choices: [key: Key, label?: string, ...more: unknown[]][];
  chosen: Key;
  choose(key: Key): void;
};

/** Buttons of which one is pressed. */
export const Segments = <Key extends string>({ choices, chosen, choose }: SegmentsProps<Key>) => (
  <div class="segments even" role="group">
    {choices.map(([key, label]) => (
      <button key={key} aria-pressed={key === chosen} onClick={() => choose(key)}>
        {label ?? key}
      </button>
    ))}
  </div>
);

export const ARROW_STEPS: Record<string, number | undefined> = { ArrowUp: -1, ArrowDown: 1 };

/** For a list box's `onKeyDown`: up and down arrows choose the neighbouring row. */
export function chooseByArrow(event: KeyboardEvent): void {
  const by = ARROW_STEPS[event.key];
  if (event.altKey || !by) return;
  event.preventDefault();
  const rows = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>("[role=option]")];
  const to = rows[rows.indexOf(event.target as HTMLElement) + by];
  to?.focus();
  to?.click();
}

/** Unlike `scrollIntoView`, this leaves the notebook where it is. */
export function scrollWithin(frame?: Element | null, row?: Element | null): void {
  if (!frame || !row) return;
  const [outer, inner] = [frame, row].map((each) => each.getBoundingClientRect());
  frame.scrollTop += Math.min(inner.top - outer.top - 1, Math.max(inner.bottom - outer.bottom + 1, 0));
}
