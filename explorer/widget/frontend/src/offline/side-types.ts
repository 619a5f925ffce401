/** Side types, from the changes that each step made to them. */

import type { Answer, Params } from "../source";
import type { Recording } from "./recording";

export function sideTypes(
  recording: Recording,
  { graph, values }: Params<"side_types">,
): Answer<"side_types"> {
  const found = new Map();
  for (const of of recording.upTo(graph).reverse()) {
    const changes = recording.get("side types", of);
    if (!changes) break;
    for (const value of values) if (value in changes && !found.has(value)) found.set(value, changes[value]);
  }
  return Object.fromEntries([...found].filter(([, type]) => type));
}
