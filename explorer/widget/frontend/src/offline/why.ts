/** The page has each link of "why this shape" once, and joins them as shapes/why.py does: origins first. */

import type { Link } from "../panels/why";
import type { Recording } from "./recording";

type Place = [value: number, axis: number | null, element: number | null];
type StoredLink = [node: number | null, text: string, is_key: boolean, sources: Place[]];

export function whyShape(
  recording: Recording,
  asked: { graph: number; value: number; axis: number | null },
): Link[] {
  const links: Link[] = [];
  const seen = new Set<string>();
  const stack: (Place | Link)[] = [[asked.value, asked.axis, null]];
  for (let entry = stack.pop(); entry; entry = stack.pop()) {
    if (!Array.isArray(entry)) links.push(entry);
    else if (!seen.has(String(entry))) {
      seen.add(String(entry));
      const [value, axis, element] = entry;
      const params = { graph: asked.graph, value, axis, element };
      const [node, text, is_key, sources] = recording.get<StoredLink>("shape_link", params);
      stack.push({ value, node, text, is_key }, ...sources.reverse());
    }
  }
  return links;
}
