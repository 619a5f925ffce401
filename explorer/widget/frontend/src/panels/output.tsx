/** What a user's pass printed, and where one raised. */

import { useState } from "preact/hooks";
import { IconButton, Link } from "../controls";
import { useAnswer, useApp, useEvent, useStateFor } from "../hooks";
import type { FailedCall, Row } from "../messages";
import { count } from "../words";
import { visit } from "./listing";

const FIRST_LINES = 200;

/** A line leads to the node that the pass was looking at. */
export function Printed({ step }: { step: number }) {
  const app = useApp();
  const [most, setMost] = useStateFor([step], FIRST_LINES);
  const [listing] = useAnswer(() => app.ask("printed_list", { step, most }), [app.history, step, most]);
  const { rows = [], total = 0 } = listing ?? {};
  const line = (row: Row) =>
    row.nodes ? (
      <button onClick={() => visit(app, row)}>{row.title || " "}</button>
    ) : (
      <div>{row.title || " "}</div>
    );
  return (
    <>
      <h4>Printed</h4>
      <div class="output" role="log" aria-label="Printed">
        {rows.map(line)}
        {total > rows.length && <Link onClick={() => setMost(5 * most)}>Show more of {count(total)}</Link>}
      </div>
    </>
  );
}

/** What went wrong last. For a pass that failed, here or in a cell, it has the lines that were running. */
export function Message() {
  const app = useApp();
  const { has_failed, revision } = app.history;
  const [said, setSaid] = useState("");
  const [isDismissed, setDismissed] = useStateFor([revision], false);
  const [found, isCurrent] = useAnswer(app.live && has_failed && (() => app.ask("failure")), [revision]);
  useEvent("message", (text) => {
    setSaid(text);
    if (!text) setDismissed(true);
  });
  useEvent("frame", () => setSaid(""));
  const isAboutFailure = isCurrent && !isDismissed && (!said || said === found?.message);
  const failure = isAboutFailure ? found : null;
  const { node = null, calls = [], printed = [] } = failure ?? {};
  const text = failure?.message ?? said;
  return (
    <div class="message floating" role="alert" hidden={!text}>
      <div>
        <span>{text}</span>
        {calls.map(Call)}
        {printed.length > 0 && [
          <small>It had printed</small>,
          <div class="output">{printed.join("\n")}</div>,
        ]}
        {node !== null && <Link onClick={() => app.show({ node })}>Show the node</Link>}
      </div>
      <IconButton label="Dismiss" icon="close" onClick={() => app.emit("message", "")} />
    </div>
  );
}

function Call({ place, function: name, line, lines }: FailedCall) {
  const indent = Math.min(...lines.filter(Boolean).map((text) => text.search(/\S/)));
  const numbered = (text: string, at: number) => (
    <div class={at === lines.length - 1 ? "raised" : undefined} data-line={line - lines.length + 1 + at}>
      {text.slice(indent)}
    </div>
  );
  return [
    <small>{`${place}, in ${name}`}</small>,
    lines.length > 0 && <div class="output">{lines.map(numbered)}</div>,
  ];
}
