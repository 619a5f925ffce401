/** The form in which the inputs are given other shapes. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { Field, Form, Link, Note, Tail } from "../controls";
import { useAnswer, useApp, useRemembered } from "../hooks";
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
  const { index: step, steps } = app.history;
  const [found, isCurrent] = useAnswer(app.live && (() => app.ask("sizes_fixed", { step })), [
    step,
    app.step.graph,
  ]);
  const fixed = isCurrent && found ? { step: found[0], inputs: found[1] } : null;
  /** `after` is the step to branch from, if that is not this one. */
  async function submit(after?: number): Promise<void> {
    const changed = [...edits].filter(([name, text]) =>
      inputs.some((each) => each.name === name && each.now !== text),
    );
    if (!changed.length) return after === undefined ? undefined : app.goto(after);
    sent.current = new Map(edits);
    if (!(await app.command("what_if", { inputs: Object.fromEntries(changed), after }))) sent.current.clear();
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
      {fixed && (
        <p class="fixed" role="note">
          {`Sizes were fixed by an earlier step: ${steps[fixed.step].name} (step ${fixed.step}) built those of `}
          {fixed.inputs.slice(0, 2).join(" and ")}
          {fixed.inputs.length > 2 && ` and ${fixed.inputs.length - 2} more`}
          {" into the graph, so other numbers may not fit it. "}
          <Link type="button" onClick={() => submit(fixed.step - 1)}>
            Branch from before it
          </Link>
        </p>
      )}
      {inputs.map(field)}
      <div class="buttons" hidden={!app.live}>
        <button class="primary">Infer with these shapes</button>
      </div>
      {app.live && <small>{HELP}</small>}
    </Form>
  );
}
