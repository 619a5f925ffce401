/** The form in which the inputs are given other shapes. */

import type { App } from "../app";
import { fill, h } from "../dom";
import { keepingFocus, tail } from "./controls";

export interface Input {
  name: string;
  declared: string;
  now: string;
}

export function drawInputs(app: App, form: HTMLFormElement, inputs: Input[]): void {
  const fields = inputs.map(({ name, declared, now }) =>
    h("input.filter", {
      value: now,
      placeholder: declared || "unknown rank",
      readOnly: !app.live,
      spellcheck: false,
      "aria-label": `Shape of ${name}`,
      "data-key": name,
    }),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const edited = inputs.flatMap(({ name, now }, at) =>
      fields[at].value === now ? [] : [[name, fields[at].value]],
    );
    if (edited.length) app.command("what_if", { inputs: Object.fromEntries(edited) });
  };
  const help =
    "Sizes, names, ranges such as 1..8, or ?. A size given to a name holds for every input. Empty goes back to the file's.";
  keepingFocus(form, () =>
    fill(
      form,
      inputs.map(({ name }, at) => h("label", {}, tail(name), fields[at])),
      !inputs.length && h("p.muted", {}, "The model has no inputs."),
      app.live &&
        inputs.length > 0 && [
          h("div.buttons", {}, h("button.primary", { "data-key": "apply" }, "Infer with these shapes")),
          h("small", {}, help),
        ],
    ),
  );
}
