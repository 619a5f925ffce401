/** Choosing a pass, and the form for its options. Mirrors panels/pipeline.py. */

import type { App } from "../app";
import { type Child, fill, h } from "../dom";
import type { Upcoming } from "../messages";
import { prose } from "../words";
import { CONFIG_PASS, lightMatches } from "./configs";
import { List, type Row } from "./listing";
import { popup, submitOnEnter } from "./popup";

interface Offered {
  name: string;
  doc: string;
  own: boolean;
}

interface Form {
  doc: string;
  fields: { name: string; default: string; text: string; is_switch: boolean }[];
}

export async function addPass(app: App): Promise<void> {
  const offered = await app.busy(app.ask<Offered[]>("pass_catalog"));
  if (!offered) return;
  const rows = h("div.rows.catalog");
  const matching = () => {
    const wanted = filter.value.trim().toLowerCase();
    const named = offered.filter(({ name }) => name.toLowerCase().includes(wanted.replaceAll(" ", "_")));
    return [...new Set([...named, ...offered.filter(({ doc }) => doc.toLowerCase().includes(wanted))])];
  };
  const draw = () => {
    const row = ({ name, doc, own }: Offered) =>
      h(
        "button.row",
        { onclick: () => editPass(app, { name }), "aria-label": name },
        h("div", {}, h("b", {}, name), own && h("small.tag", {}, "yours")),
        h("small", {}, prose(doc)),
      );
    const found = matching();
    fill(rows, found.map(row), !found.length && h("p.muted", {}, "Press Enter to ask for it by this name."));
  };
  // Other tools' passes, such as "onnxoptimizer.fuse_bn_into_conv", are found by name alone.
  const onkeydown = ({ key }: KeyboardEvent) =>
    void (key === "Enter" && editPass(app, { name: matching()[0]?.name ?? filter.value.trim() }));
  const filter = h("input.filter", {
    placeholder: "Find a pass",
    "aria-label": "Find a pass",
    oninput: draw,
    onkeydown,
  });
  draw();
  popup(app, "Add a pass", filter, rows);
}

/** One of the upcoming passes, or with no `nth`, a new one. */
export async function editPass(
  app: App,
  { name, nth, off }: Partial<Upcoming> & { name: string },
): Promise<void> {
  const pass = { name, nth: nth ?? null };
  const form = await app.busy(app.ask<Form>("pass_form", pass));
  if (!form) return;
  // Only what was edited is sent, so a value that no text can spell is left as it is.
  const options: Record<string, string> = {};
  const fields = form.fields.map((field) => {
    const input = field.is_switch
      ? h("input", { type: "checkbox", checked: (field.text || field.default) === "True" })
      : h("input", { value: field.text, placeholder: field.default, spellcheck: false });
    input.oninput = () => {
      options[field.name] = field.is_switch ? (input.checked ? "True" : "False") : input.value;
    };
    return h("label", {}, h("span", {}, field.name), input);
  });
  const send = async (method: string, params: object) => {
    if (await app.command(method, params)) close();
  };
  const button = (label: string, onclick: () => unknown, title?: string) =>
    h("button", { type: "button", onclick, title }, label);
  const save = () => app.command("set_options", { ...pass, options });
  const apply = () => send("apply_pass", { ...pass, options });
  const add = (where: string) => () => send("add_pass", { name, options, where });
  const move = (by: number) => () => app.command("move_pass", { ...pass, by });
  const matches = h("div");
  const preview = async () => {
    app.emit("message", "");
    const rows = await app.busy(app.ask<Row[]>("typed_matches", { ...pass, options }));
    fill(matches, rows && new List(app, "Matches").show(rows).element);
    if (rows) lightMatches(app, rows);
  };
  const submit = (label: string) => h("button.primary", {}, label);
  const rows: Child[][] =
    nth === undefined
      ? [[submit("Apply now"), button("Add as next", add("next")), button("Add at the end", add("last"))]]
      : [
          [
            fields.length > 0 && submit("Save"),
            button("Run to here", async () => (await save()) && send("run_through", pass)),
            button("Apply now", apply, "On the step on screen, leaving the pipeline as it is"),
          ],
          [
            button("Earlier", move(-1), "Alt+↑ in the list"),
            button("Later", move(1), "Alt+↓ in the list"),
            button(off ? "Switch on" : "Switch off", () => app.command("switch_pass", pass).then(close)),
            button("Remove", () => send("remove_pass", pass), "Delete in the list"),
          ],
        ];
  if (name === CONFIG_PASS) rows.push([button("Show matches", preview)]);
  const onsubmit = (event: Event) => {
    event.preventDefault();
    if (nth === undefined) apply();
    else send("set_options", { ...pass, options });
  };
  const close = popup(
    app,
    name,
    form.doc.split("\n\n").map((paragraph) => h("p.muted", {}, prose(paragraph))),
    h(
      "form",
      { onsubmit, onkeydown: submitOnEnter },
      fields.length > 0 && h("div.fields", {}, fields),
      rows.map((row) => h("div.buttons", {}, row)),
    ),
    matches,
  );
}
