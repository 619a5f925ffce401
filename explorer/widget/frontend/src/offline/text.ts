/** The words of the text view's lines, from the sheets that panels/text.py records. */

import type { Params } from "../source";
import type { Recording } from "./recording";

const SHEET = 256;

export function textLines(recording: Recording, { graph, lines }: Params<"text_lines">): string[] {
  const graphs = recording.upTo(graph);
  const sheets = new Map<string, Record<number, string>>();
  return lines.map(([kind, key]) => {
    const number = Math.floor(key / SHEET);
    const changes = () => graphs.map((each) => recording.find("text sheets", [each, kind, number]));
    const sheet = sheets.get(kind + number) ?? Object.assign({}, ...changes());
    sheets.set(kind + number, sheet);
    return sheet[key];
  });
}
