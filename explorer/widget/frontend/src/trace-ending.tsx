/** On the last step of a trace that failed: why there is no next one, and the node at fault. */

import { useLayoutEffect } from "preact/hooks";
import { Link } from "./controls";
import { useAnswer, useApp } from "./hooks";

export function TraceEnding() {
  const app = useApp();
  const { index } = app.history;
  const load = () => app.ask("trace_ending", { step: index });
  const [answer, isCurrent] = useAnswer(!!app.step.note && load, [index, app.after], { background: true });
  const ending = app.step.note && isCurrent ? answer : null;
  const [node, op] = ending?.node ?? [];
  // A selection that the user is following stays.
  useLayoutEffect(() => {
    if (node !== undefined && !app.selection) app.show({ node });
  }, [node]);
  return (
    ending && (
      <div class="notice ending floating" role="alert">
        <b>{ending.what}</b>
        {node !== undefined && [" at ", <Link onClick={() => app.show({ node })}>{op}</Link>]}
        <p>{ending.cause}</p>
      </div>
    )
  );
}
