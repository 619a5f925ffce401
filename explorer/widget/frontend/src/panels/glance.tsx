/** What a step did, in a line or two over the graph, for when the Changes panel is out of sight. */

import { Link } from "../controls";
import { useApp } from "../hooks";
import { count, plural } from "../words";
import { usePatterns, useWalk } from "./patterns";

export function Glance() {
  const app = useApp();
  const graphs = { before: app.before, after: app.after };
  const { cards, total, isCurrent } = usePatterns(graphs, true);
  const { walk } = useWalk(app, graphs, cards);
  const { printed = 0 } = app.step;
  const [first] = cards;
  const open = () => app.emit("panel", "Changes");
  return (
    <div class="glance floating" role="status" hidden={!first && !printed} inert={!isCurrent}>
      {first && (
        <button title={first.reason} onClick={() => walk(0, 1)}>
          {first.title} <span class="times">×{count(first.count)}</span>
        </button>
      )}
      {total > 1 && <Link onClick={open}>{plural(total - 1, "more pattern")}</Link>}
      {printed > 0 && <Link onClick={open}>{plural(printed, "line")} printed</Link>}
    </div>
  );
}
