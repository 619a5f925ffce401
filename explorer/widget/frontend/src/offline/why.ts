/** The page has each link of "why this shape" once, and joins them as shapes/why.py does: origins first. */

import type { Link, Place } from "../messages";
import type { Params } from "../source";
import type { Recording } from "./recording";

export function whyShape(recording: Recording, asked: Params<"why_shape">): Link[] {
  const graphs = recording.upTo(asked.graph).reverse();
  const links: Link[] = [];
  const seen = new Set<string>();
  const stack: (Place | Link)[] = [[asked.value, asked.axis, null]];
  for (let entry = stack.pop(); entry; entry = stack.pop()) {
    if (!Array.isArray(entry)) links.push(entry);
    else if (!seen.has(String(entry))) {
      seen.add(String(entry));
      const place = entry;
      const keys = graphs.map((graph): [number, Place] => [graph, place]);
      const [node, text, is_key, sources] = recording.get("shape links", ...keys);
      stack.push({ value: place[0], node, text, is_key }, ...sources.reverse());
    }
  }
  return links;
}
