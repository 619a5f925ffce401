/** The form in which the inputs are given other shapes. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { Field, Form, Note, Tail } from "../controls";
import { useApp, useRemembered } from "../hooks";
import type { InputShape } from "../messages";

const HELP =
  "Sizes, names, ranges such as 1..8, or ?. A size given to a name holds for every input. Empty goes back to the file's.";

export function WhatIf({ inputs }: { inputs: InputShape[] }) {
  const app = useApp();
  const [edits, setEdits] = useRemembered("input shapes", new Map<string, string>());
  const sent = useRef(new Map<string, string>());
  // The new shapes replace what was sent, but not what has been typed since.
  useLayoutEffect(() => {
    setEdits(new Map([...edits].filter(([name, text]) => sent.current.get(name) !== text)));
    sent.current.clear();
  }, [inputs]);
  async function submit(): Promise<void> {
    const changed = [...edits].filter(([name, text]) =>
      inputs.some((each) => each.name === name && each.now !== text),
    );
    if (!changed.length) return;
    sent.current = new Map(edits);
    if (!(await app.command("what_if", { inputs: Object.fromEntries(changed) }))) sent.current.clear();
  }
  const field = ({ name, declared, now }: InputShape) => (
    <label key={name}>
      <Tail name={name} />
      <Field
        class="filter"
        label={`Shape of ${name}`}
        placeholder={declared || "unknown rank"}
        readOnly={!app.live}
        value={edits.get(name) ?? now}
        edit={(text) => setEdits(new Map(edits).set(name, text))}
      />
    </label>
  );
  if (!inputs.length) return <Note>The model has no inputs.</Note>;
  return (
    <Form submit={submit}>
      {inputs.map(field)}
      <div class="buttons" hidden={!app.live}>
        <button class="primary">Infer with these shapes</button>
      </div>
      {app.live && <small>{HELP}</small>}
    </Form>
  );
}
