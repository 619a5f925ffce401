/** Going through a pass one rewrite at a time. */

import { useRef } from "preact/hooks";
import type { App } from "../app";
import { Tool } from "../controls";
import { useAnswer, useApp, useRemembered, useStateFor, useView } from "../hooks";
import type { Row } from "../messages";
import { count } from "../words";
import { visit } from "./listing";

interface Scrubbing {
  /** How many of the step's rewrites are made, and how many it has. */
  made: number;
  reach: number;
  goto(rewrites: number): unknown;
  move(by: 1 | -1): unknown;
}

/** The graph itself goes back and forth. A drag sends one move at a time, and always its latest. */
function useReplay(app: App): Scrubbing {
  const view = useView();
  async function follow(command: Promise<Row | null | undefined>): Promise<void> {
    const row = await view.keepingPlace(command);
    if (row) visit(app, row);
  }
  const { index } = app.history;
  const load = async () => ({ index, ...(await app.ask("step_facts", { step: index })) });
  const [facts] = useAnswer(load, [app.history], { background: true });
  const { rewrites = 0, reach = 0 } = facts?.index === index ? facts : {};
  const wanted = useRef<number | null>(null);
  const [dragged, setDragged] = useStateFor<number | null>([wanted.current === null && facts], null);
  async function goto(to: number): Promise<void> {
    const isUnderWay = wanted.current !== null;
    wanted.current = to;
    setDragged(to);
    if (isUnderWay) return;
    for (let sent = 0; sent !== wanted.current; ) {
      sent = wanted.current;
      await follow(app.command("goto_rewrite", { index, rewrites: sent }));
      await app.busy(view.drawn());
    }
    wanted.current = null;
  }
  const move = (by: number) => follow(app.command(by > 0 ? "step_rewrite" : "undo_rewrite"));
  return { made: wanted.current ?? dragged ?? rewrites, reach, goto, move };
}

/** An exported page has no graphs between its steps, so there each rewrite is lit on the step's diff. */
function useTour(app: App): Scrubbing {
  const { index, steps } = app.history;
  const [facts] = useAnswer(() => app.ask("step_facts", { step: index }), [index]);
  const [place, setPlace] = useRemembered("rewrite", { step: -1, made: 0 });
  const reach = facts?.rewrites ?? 0;
  const made = place.step === index ? place.made : reach;
  async function show(step: number, wanted: number): Promise<void> {
    app.goto(step);
    const { rows } = await app.ask("rewrite_list", { step });
    const number = (at: number) => Number(rows[at].tag?.replace(/\D/g, ""));
    const made = Math.min(wanted, (await app.ask("step_facts", { step })).rewrites);
    const row = rows.find((_, at) => number(at) === made);
    setPlace({ step, made });
    if (row) visit(app, row);
  }
  function move(by: number): unknown {
    if (made + by >= 1 && made + by <= reach) return app.busy(show(index, made + by));
    const step = app.stepWorthALook(by);
    if (step in steps) return app.busy(show(step, by > 0 ? 1 : Infinity));
  }
  return { made, reach, goto: (to) => app.busy(show(index, to)), move };
}

export function RewriteTools() {
  const app = useApp();
  const { made, reach, goto, move } = (app.live ? useReplay : useTour)(app);
  const { index, steps } = app.history;
  const [back, forward] = [{ "aria-disabled": !index }, { "aria-disabled": !app.hasNext && made >= reach }];
  return (
    <div class="segments rewrites" role="group" aria-label="Rewrites" hidden={!app.live && steps.length < 2}>
      <Tool label="Previous rewrite" keys={["R"]} icon="stepBack" run={() => move(-1)} {...back} />
      <Tool label="Next rewrite" keys={["r"]} icon="stepOver" run={() => move(1)} {...forward} />
      <input
        type="range"
        aria-label="Rewrite"
        hidden={reach < 2}
        min={1}
        max={reach}
        value={made}
        onInput={(event) => goto(event.currentTarget.valueAsNumber)}
      />
      <small hidden={!reach} style={{ paddingLeft: `${count(reach).length - count(made).length}ch` }}>
        {`${count(made)} of ${count(reach)}`}
      </small>
    </div>
  );
}
