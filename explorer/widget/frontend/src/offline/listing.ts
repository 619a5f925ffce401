/** Filtering a recorded list, as view/queries/listing.py does. */

import type { Listing } from "../messages";
import type { Params, RequestsWith } from "../source";
import type { Recording } from "./recording";

export function narrowed(
  recording: Recording,
  name: RequestsWith<{ kind: "listing" }>,
  { text = "", most, tag, ...params }: Params<typeof name> & { tag?: string },
): Listing {
  const whole = recording.answer(name, params);
  const wanted = text.trim().toLowerCase();
  const holds = (field: unknown) => typeof field === "string" && field.toLowerCase().includes(wanted);
  const rows = whole.rows.filter((row) => (!tag || row.tag === tag) && Object.values(row).some(holds));
  const cut: Listing["cut"] = whole.rows.length < whole.total ? [whole.rows.length, whole.total] : undefined;
  return { ...whole, rows: rows.slice(0, most), total: rows.length, ...(cut && { cut }) };
}
