/** Choosing a pass, and the form for its options. */

import { useState } from "preact/hooks";
import type { App } from "../app";
import { Field, Form, Labelled, Note } from "../controls";
import { useApp } from "../hooks";
import type { OfferedPass, OptionField, PassForm, Row, Upcoming } from "../messages";
import { prose } from "../words";
import { CONFIG_PASS, lightMatches } from "./configs";
import { Rows } from "./listing";
import { type Closable, openPopup } from "./popup";

export async function addPass(app: App): Promise<void> {
  const offered = await app.busy(app.ask("pass_catalog"));
  if (offered) openPopup(app, "Add a pass", () => <Catalog offered={offered} />);
}

function Catalog({ offered }: { offered: OfferedPass[] }) {
  const app = useApp();
  const [filter, setFilter] = useState("");
  const wanted = filter.trim().toLowerCase();
  const named = offered.filter(({ name }) => name.toLowerCase().includes(wanted.replaceAll(" ", "_")));
  const found = [...new Set([...named, ...offered.filter(({ doc }) => doc.toLowerCase().includes(wanted))])];
  const row = ({ name, doc, own }: OfferedPass) => (
    <button type="button" class="row" aria-label={name} onClick={() => editPass(app, { name })}>
      <div>
        <b>{name}</b>
        {own && <small class="tag">yours</small>}
      </div>
      <small>{prose(doc)}</small>
    </button>
  );
  // Other tools' passes, such as "onnxoptimizer.fuse_bn_into_conv", are found by name alone.
  return (
    <Form submit={() => editPass(app, { name: found[0]?.name ?? filter.trim() })}>
      <Field class="filter" label="Find a pass" placeholder="Find a pass" value={filter} edit={setFilter} />
      <div class="rows catalog">
        {found.length ? found.map(row) : <Note>Press Enter to ask for it by this name.</Note>}
      </div>
    </Form>
  );
}

/** One of the upcoming passes, or with no `nth`, a new one. */
type EditedPass = Partial<Upcoming> & { name: string };

export async function editPass(app: App, pass: EditedPass): Promise<void> {
  const form = await app.busy(app.ask("pass_form", { name: pass.name, nth: pass.nth ?? null }));
  if (form) openPopup(app, pass.name, ({ close }) => <PassEditor {...pass} {...form} close={close} />);
}

function PassEditor({ name, nth, off, doc, fields, close }: EditedPass & PassForm & Closable) {
  const app = useApp();
  // Only what was edited is sent, so a value that no text can spell is left as it is.
  const [edits, setEdits] = useState(new Map<string, string>());
  const [matches, setMatches] = useState<Row[]>();
  const edited = { name, nth: nth ?? null, options: Object.fromEntries(edits) };
  const field = ({ name, is_switch, text, default: preset }: OptionField) => {
    const value = edits.get(name) ?? text;
    const edit = (text: string) => setEdits(new Map(edits).set(name, text));
    const isOn = (value || preset) === "True";
    const flip = () => edit(isOn ? "False" : "True");
    return (
      <Labelled label={name}>
        {is_switch ? (
          <input type="checkbox" checked={isOn} onInput={flip} />
        ) : (
          <Field placeholder={preset} {...{ value, edit }} />
        )}
      </Labelled>
    );
  };
  const button = (label: string, onClick: () => unknown, title?: string) => (
    <button type="button" title={title} onClick={onClick}>
      {label}
    </button>
  );
  const closeAfter = async (command: Promise<unknown>) => (await command) && close();
  const apply = () => closeAfter(app.command("apply_pass", edited));
  const add = (where: "next" | "last") => () =>
    closeAfter(app.command("add_pass", { name, options: edited.options, where }));
  const save = (nth: number) => app.command("set_options", { ...edited, nth });
  const runThrough = async (nth: number) =>
    (await save(nth)) && closeAfter(app.command("run_through", { name, nth }));
  const preview = async () => {
    app.emit("message", "");
    const rows = await app.busy(app.ask("typed_matches", edited));
    setMatches(rows);
    if (rows) lightMatches(app, rows);
  };
  const newPassButtons = () => (
    <div class="buttons">
      <button class="primary">Apply now</button>
      {button("Add as next", add("next"))}
      {button("Add at the end", add("last"))}
    </div>
  );
  const upcomingPassButtons = (pass: { name: string; nth: number }) => (
    <>
      <div class="buttons">
        {fields.length > 0 && <button class="primary">Save</button>}
        {button("Run to here", () => runThrough(pass.nth))}
        {button("Apply now", apply, "On the step on screen, leaving the pipeline as it is")}
      </div>
      <div class="buttons">
        {button("Earlier", () => app.command("move_pass", { ...pass, by: -1 }), "Alt+↑ in the list")}
        {button("Later", () => app.command("move_pass", { ...pass, by: 1 }), "Alt+↓ in the list")}
        {button(off ? "Switch on" : "Switch off", () => app.command("switch_pass", pass).then(close))}
        {button("Remove", () => closeAfter(app.command("remove_pass", pass)), "Delete in the list")}
      </div>
    </>
  );
  return (
    <>
      {doc.split("\n\n").map((paragraph) => (
        <Note>{prose(paragraph)}</Note>
      ))}
      <Form submit={nth === undefined ? apply : () => closeAfter(save(nth))}>
        {fields.length > 0 && <div class="fields">{fields.map(field)}</div>}
        {nth === undefined ? newPassButtons() : upcomingPassButtons({ name, nth })}
        {name === CONFIG_PASS && <div class="buttons">{button("Show matches", preview)}</div>}
      </Form>
      {matches && <Rows label="Matches" rows={matches} />}
    </>
  );
}
