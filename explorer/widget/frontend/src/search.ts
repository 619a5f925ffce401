/** The search box, and its results as a tree of scopes. */

import type { App, Lit } from "./app";
import { type Child, facts, fill, h } from "./dom";
import { count, plural } from "./words";

export type Hit = [node: number, op: string, name: string, scope: string[]];

export interface Found {
  nodes: number[];
  listed: Hit[];
}

const OPEN_UP_TO = 40; // Hits; with more, scopes start folded.

const EXAMPLES = [
  ["attention", "in a name or an op"],
  ["op:Conv*", "* is any text"],
  ["dtype:f16", "element type"],
  ["shape:1x3x*", "a shape, or one dim"],
  ["group=2", "an attribute"],
  ["dynamic", "also constant, problem"],
  ["-op:Add", "leave out"],
];

/** Returns the box for the toolbar, and the results to float over the graph. */
export function searchBox(app: App): [HTMLElement, HTMLElement] {
  const input = h("input.search", {
    type: "search",
    placeholder: "Search  /",
    "aria-label": "Search",
    spellcheck: false,
  });
  const results = h("div.results", {
    hidden: true,
    role: "region",
    "aria-label": "Search results",
    tabIndex: -1,
  });
  let found: Found = { nodes: [], listed: [] };
  let lit: Lit | null = null;
  let at = -1;
  let running = false;

  function show(node: number): void {
    at = found.nodes.indexOf(node);
    app.show({ node });
    for (const each of results.querySelectorAll<HTMLElement>("[data-node]")) {
      each.ariaCurrent = String(each.dataset.node === String(node));
      if (each.ariaCurrent === "true") each.scrollIntoView({ block: "nearest" });
    }
  }

  function tree(hits: Hit[], depth: number): Child[] {
    const scopes = new Map<string | undefined, Hit[]>();
    for (const hit of hits) {
      if (!scopes.has(hit[3][depth])) scopes.set(hit[3][depth], []);
      scopes.get(hit[3][depth])?.push(hit);
    }
    const leaf = ([node, op, ...[name, scope]]: Hit) =>
      h(
        "button",
        { "data-node": node, onclick: () => show(node) },
        op,
        h("small", {}, [...scope.slice(depth), name].join("/")),
      );
    return [...scopes].flatMap(([scope, inner]): Child[] => {
      if (scope === undefined || inner.length === 1) return inner.map(leaf);
      let end = depth + 1;
      while (inner.every((hit) => hit[3][end] !== undefined && hit[3][end] === inner[0][3][end])) end++;
      const title = h(
        "summary",
        {},
        inner[0][3].slice(depth, end).join("/"),
        h("small", {}, count(inner.length)),
      );
      const open = found.listed.length <= OPEN_UP_TO || inner.length === found.listed.length;
      return [h("details", { open }, title, tree(inner, end))];
    });
  }

  /** One request at a time: what is typed meanwhile is searched next. */
  async function update(): Promise<void> {
    if (running) return;
    running = true;
    for (let asked = ""; asked !== `${app.after} ${input.value}`; ) {
      asked = `${app.after} ${input.value}`;
      const query = input.value.trim();
      const answer = query && (await app.busy(app.ask<Found>("search", { graph: app.after, query })));
      [found, at] = [answer || { nodes: [], listed: [] }, -1];
      const { nodes, listed } = found;
      const next = query ? { nodes, label: `${query}: ${plural(nodes.length, "node")}` } : null;
      if (next || app.lit === lit) {
        lit = next;
        app.light(lit);
      }
      const note = listed.length < nodes.length ? `The first ${count(listed.length)} of ` : "";
      const heading = h(
        "p.muted",
        {},
        `${note}${plural(nodes.length, "node")}`,
        nodes.length > 0 && " · Enter goes to the next",
      );
      fill(results, query && heading, nodes.length ? tree(listed, 0) : facts(EXAMPLES as [string, string][]));
    }
    running = false;
  }

  input.oninput = update;
  input.onfocus = () => {
    results.hidden = false;
    if (!results.children.length) update();
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || !found.nodes.length) return;
    event.preventDefault();
    show(found.nodes.at((event.shiftKey ? Math.max(at, 0) - 1 : at + 1) % found.nodes.length) as number);
  };
  app.root.addEventListener("focusin", ({ target }) => {
    if (target !== input && !results.contains(target as Node)) results.hidden = true;
  });
  app.on("search", (query) => {
    input.value = query;
    input.focus();
    update();
  });
  app.on("frame", () => lit && update());
  app.on("look", () => {
    if (!lit || app.lit === lit) return;
    [lit, input.value] = [null, ""];
    results.replaceChildren();
  });
  app.action({ label: "Search", keys: ["/"], run: () => [input.focus(), input.select()] });
  return [input, results];
}
