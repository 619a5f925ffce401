/** How components reach the app, hear its events and ask it questions. */

import { createContext, type RefObject } from "preact";
import { useContext, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Action, App, Events } from "./app";
import type { GraphView } from "./graph/view";

/** Given anew whenever the app's state changes, so that each component which reads it is drawn again. */
export const Page = createContext({} as { app: App; view: GraphView });

/** False inside a panel that is hidden. */
export const InSight = createContext(true);

export const useApp = (): App => useContext(Page).app;
export const useView = (): GraphView => useContext(Page).view;

function useLatest<Value>(value: Value): { current: Value } {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

/** An object that is replaced when one of the inputs changes. */
const useIdentity = (inputs: unknown[]): object => useMemo(() => ({}), inputs);

/** State that goes back to `initial` when one of the inputs changes. */
export function useStateFor<Value>(inputs: unknown[], initial: Value): [Value, (value: Value) => void] {
  const owner = useIdentity(inputs);
  const [held, hold] = useState({ owner, value: initial });
  return [held.owner === owner ? held.value : initial, (value) => hold({ owner, value })];
}

/** State that outlives its component and a reload, for what the user has typed or chosen. */
export function useRemembered<Value>(name: string, initial: Value): [Value, (value: Value) => void] {
  const { memory } = useApp();
  const [, redraw] = useState({});
  const unset = useMemo(() => initial, [JSON.stringify(initial)]); // It may be an input of a question.
  const remember = (value: Value) => {
    memory.set(name, value);
    redraw({});
  };
  return [(memory.get(name) ?? unset) as Value, remember];
}

export function useEvent<Name extends keyof Events>(name: Name, listener: (data: Events[Name]) => void) {
  const [app, latest] = [useApp(), useLatest(listener)];
  useLayoutEffect(() => app.on(name, (data) => latest.current(data)), [name]);
}

/** How often the event has come: an input for answers that it outdates. */
export function useEventCount(name: keyof Events): number {
  const [count, setCount] = useState(0);
  useEvent(name, () => setCount((count) => count + 1));
  return count;
}

/** Hear a DOM event from anywhere in the explorer. */
export function useRootEvent<Type extends keyof HTMLElementEventMap>(
  type: Type,
  listener: (event: HTMLElementEventMap[Type], target: HTMLElement) => void,
): void {
  const [{ root }, latest] = [useApp(), useLatest(listener)];
  useLayoutEffect(() => {
    const hear = (event: HTMLElementEventMap[Type]) => latest.current(event, event.target as HTMLElement);
    root.addEventListener(type, hear);
    return () => root.removeEventListener(type, hear);
  }, [type]);
}

export function useFocusLeaving(parts: RefObject<HTMLElement | null>[], leave: () => void): void {
  useRootEvent("focusin", (_, target) => parts.some(({ current }) => current?.contains(target)) || leave());
}

/** Have Escape close something while it is open. What was opened last is closed first. */
export function useDismissal(isOpen: boolean, close: () => void): void {
  const [{ dismissals }, latest] = [useApp(), useLatest(close)];
  useLayoutEffect(() => {
    if (!isOpen) return;
    const dismiss = () => latest.current();
    dismissals.add(dismiss);
    return () => void dismissals.delete(dismiss);
  }, [isOpen]);
}

/** Bind keys and list them on the help card, unless `offered` is false. */
export function useAction(label: string, keys: string[], run: Action["run"], offered = true): void {
  const [app, latest] = [useApp(), useLatest(run)];
  useLayoutEffect(() => {
    if (offered) return app.action({ label, keys, run: (key) => latest.current(key) });
  }, [label, offered]);
}

/** Moves through a list are saved up until it has come, so that a key pressed early is not lost. */
export function useMoves(isReady: boolean, move: (by: number) => void): (by: number) => void {
  const [moves, setMoves] = useState(0);
  useLayoutEffect(() => {
    if (!moves || !isReady) return;
    setMoves(0);
    move(moves);
  });
  return (by) => setMoves((moves) => moves + by);
}

interface AnswerOptions {
  /** Wait until the picture is drawn, and do not count as busy. */
  background?: boolean;
  /** Show outdated answers too, so that something moves while a slider is dragged. */
  interim?: boolean;
}

/**
 * What `load` gives, asked for again when one of the inputs changes, and whether it is up to date.
 *
 * The last answer stays until the next has come, so controls keep their place. One question is open at a
 * time, and none is put while `load` is false or the panel is hidden. A failure is shown as a message.
 */
export function useAnswer<Answer>(
  load: (() => Promise<Answer>) | false,
  inputs: unknown[],
  { background, interim }: AnswerOptions = {},
): [answer: Answer | undefined, isCurrent: boolean] {
  const [app, inSight, question] = [useApp(), useContext(InSight), useIdentity(inputs)];
  const [last, setLast] = useState<{ question?: object; answer?: Answer }>({});
  const [wanted, isAsking] = [useLatest<object | null>(question), useRef(false)];
  const isWanted = () => wanted.current === question;

  async function ask(load: () => Promise<Answer>): Promise<void> {
    let { answer } = last;
    isAsking.current = true;
    try {
      if (background) await app.settled();
      const given = isWanted() ? await load() : answer;
      if (isWanted() || interim) answer = given;
    } catch (error) {
      // What an outdated question is about may well be gone.
      if (isWanted()) app.emit("message", (error as Error).message);
    }
    isAsking.current = false;
    setLast({ question, answer });
  }
  // A layout effect, so that the page does not stop being busy between a command and its questions.
  useLayoutEffect(() => {
    if (!load || !inSight || isAsking.current || last.question === question) return;
    const job = ask(load);
    if (!background) app.busy(job);
  });
  const abandon = () => {
    wanted.current = null;
  };
  useLayoutEffect(() => abandon, []);
  return [last.answer, last.question === question];
}
