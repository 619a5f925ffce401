/** Types that the step does not hold: inferred on the side, assumed, or in short names. */

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Parent } from "../controls";
import { useAnswer, useApp } from "../hooks";
import type { SideType } from "../messages";

const UNKNOWN = "type not known";

/** Null until they have come. */
const Found = createContext<Record<number, SideType> | null>({});

/** They are asked for apart from the rest of a page, which need not wait for a large graph's inference. */
export function SideTypes({ graph, values, children }: Parent<{ graph: number; values: number[] }>) {
  const app = useApp();
  const [found, isCurrent] = useAnswer(
    () => app.ask("side_types", { graph, values }),
    [graph, values.join()],
  );
  return <Found.Provider value={isCurrent ? (found ?? {}) : null}>{children}</Found.Provider>;
}

/** Gives the text to show in place of a type that the step holds, and the tags that say what it is. */
export function useSideTypes() {
  const found = useContext(Found);
  return (value: number, held?: string) => {
    const side = held === undefined ? undefined : found?.[value];
    const tags = [
      side?.is_inferred && (
        <span class="tag aside" title={`Inferred on the side, since no step has yet. The file says: ${held}`}>
          inferred
        </span>
      ),
      side?.is_assumed && (
        <span class="tag aside changed" title={`Without the assumption: ${side.full}`}>
          assumed
        </span>
      ),
      side?.full && !side.is_assumed && (
        <details class="more">
          <summary>in full</summary>
          {side.full}
        </details>
      ),
    ];
    return { text: side?.text ?? (!found && held === UNKNOWN ? "inferring…" : held), tags };
  };
}
