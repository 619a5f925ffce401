/** A line of IR in colour, and what changed within it. */

import type { ComponentChild } from "preact";

const TOKEN = new RegExp(
  [
    String.raw`(?<name>%(?:"(?:[^"\\]|\\.)*"|[\p{L}\p{N}_./:-]*[\p{L}\p{N}_./-]))`,
    String.raw`(?<type>: [\w?<>(]+\[[^\]]*\](?:(?<=: [\w<>]+\([^\]]*\]\)*)\))*)`,
    String.raw`(?<op>(?<=^| = )[^\s%(']+(?=\()|^return\b)`,
    String.raw`'[^']*'|\[[^\]]*\]|, |[\w.-]+|[^]`,
  ].join("|"),
  "gu",
);
const MOST_COMPARED = 300;
// A longer name shows its last two parts, unless whole names are asked for.
const LONG_NAME = 30;

type Token = RegExpExecArray;

function drawn(token: Token): ComponentChild {
  const { name, type, op } = token.groups ?? {};
  if (type) return <span class="of-type">{type}</span>;
  if (op) return <b>{op}</b>;
  if (!name) return token[0];
  const scope = name.length > LONG_NAME && /^%(.{4,}\/)([^/]+\/[^/]+)$/.exec(name);
  return (
    <span class="name" title={scope ? name : undefined}>
      {scope ? ["%", <span class="scope">{scope[1]}</span>, scope[2]] : name}
    </span>
  );
}

export const coloured = (text: string) => [...text.matchAll(TOKEN)].map(drawn);

/** The new line, with what it lost struck out and what it gained marked. */
export function compared(before: string, after: string): ComponentChild[] {
  const [old, now] = [before, after].map((text) => [...text.matchAll(TOKEN)]);
  const isSame = (i: number, j: number) => old[i]?.[0] === now[j]?.[0];
  // How many tokens the two have in common from each pair of places on.
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(MOST_COMPARED + 1));
  for (let i = Math.min(old.length, MOST_COMPARED) - 1; i >= 0; i--)
    for (let j = Math.min(now.length, MOST_COMPARED) - 1; j >= 0; j--)
      common[i][j] = isSame(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const parts: ComponentChild[] = [];
  let [lost, gained]: Token[][] = [[], []];
  const flush = () => {
    if (lost.length) parts.push(<del>{lost.map(drawn)}</del>);
    if (gained.length) parts.push(<ins>{gained.map(drawn)}</ins>);
    [lost, gained] = [[], []];
  };
  for (let [i, j] = [0, 0]; i < old.length || j < now.length; ) {
    if (isSame(i, j)) {
      flush();
      parts.push(drawn(now[j++]));
      i++;
    } else if (j === now.length || (i < old.length && (common[i + 1][j] ?? 0) >= (common[i][j + 1] ?? 0)))
      lost.push(old[i++]);
    else gained.push(now[j++]);
  }
  flush();
  return parts;
}
