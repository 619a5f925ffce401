/** Filtering a recorded list, as view/queries/listing.py does. */

import type { Listing } from "../panels/listing";
import type { Params } from "../source";
import type { Recording } from "./recording";

export function narrowed(
  recording: Recording,
  method: string,
  { text, most, tag, ...params }: Params,
): Listing {
  const whole = recording.get<Listing>(method, params);
  const wanted = (text as string).trim().toLowerCase();
  const holds = (field: unknown) => typeof field === "string" && field.toLowerCase().includes(wanted);
  const rows = whole.rows.filter((row) => (!tag || row.tag === tag) && Object.values(row).some(holds));
  const cut: Listing["cut"] = whole.rows.length < whole.total ? [whole.rows.length, whole.total] : undefined;
  return { ...whole, rows: rows.slice(0, most as number), total: rows.length, ...(cut && { cut }) };
}
