/** A card beside the pass list, for what does not fit in it. One is open at a time. */

import type { ComponentType } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { App } from "../app";
import { IconButton } from "../controls";
import { download } from "../files";
import { useApp, useDismissal, useEvent, useRootEvent, useStateFor } from "../hooks";

const MARGIN = 8;
const LONGEST_LINE = 20_000;

export type Closable = { close(): void };
export type Popup = { title: string; Content: ComponentType<Closable> };

export function openPopup(app: App, title: string, Content: Popup["Content"]): void {
  app.emit("message", "");
  app.emit("popup", { title, Content });
}

export function Popups() {
  const [popup, setPopup] = useState<Popup | null>(null);
  useEvent("popup", setPopup);
  // A command may end after another card has been opened.
  const close = () => setPopup((open) => (open === popup ? null : open));
  return popup && <Card key={popup} {...popup} close={close} />;
}

function Card({ title, Content, close }: Popup & Closable) {
  const { root } = useApp();
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const [card, opener] = [element.current, document.activeElement] as HTMLElement[];
    const observer = placeBeside(opener, card, root);
    const first = (selector: string) => card.lastElementChild?.querySelector<HTMLElement>(selector);
    (first("[data-first-focus]") ?? first("input, button") ?? card).focus({ preventScroll: true });
    return () => {
      observer.disconnect();
      if (card.contains(document.activeElement) && root.contains(opener))
        opener.focus({ preventScroll: true });
    };
  }, []);
  // The graph may be moved, and a message dismissed, without losing what was typed.
  useRootEvent("pointerdown", (_, target) => target.closest(".popup, .stage") || close());
  useDismissal(true, close);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    close();
  };
  return (
    <div
      class="popup floating"
      role="dialog"
      aria-label={title}
      tabIndex={-1}
      ref={element}
      onKeyDown={onKeyDown}
    >
      <h3>
        <span>{title}</span>
        <IconButton label="Close" icon="close" onClick={close} />
      </h3>
      <div>
        <Content close={close} />
      </div>
    </div>
  );
}

/** Keeps the card over the graph, and level with its opener if that is in the pass list. */
function placeBeside(opener: HTMLElement, card: HTMLElement, root: HTMLElement): ResizeObserver {
  const place = (element: Element | null) => (element as Element).getBoundingClientRect();
  const wanted = opener.closest("aside.left") ? place(opener).top - place(root).top - 12 : 0;
  const observer = new ResizeObserver(() => {
    const [frame, stage] = [root, root.querySelector(".stage")].map(place);
    const top = Math.min(wanted, root.clientHeight - card.offsetHeight - MARGIN);
    const left = Math.min(stage.left - frame.left + MARGIN, root.clientWidth - card.offsetWidth - MARGIN);
    const highest = stage.top - frame.top + MARGIN;
    card.style.inset = `${Math.max(top, highest)}px auto auto ${left}px`;
    card.style.maxHeight = `calc(100% - ${highest + MARGIN}px)`;
  });
  observer.observe(root);
  observer.observe(card);
  return observer;
}

const abridged = (line: string) => `${line.slice(0, 200)} … ${line.slice(-200)}`;

/** Text to take away, and the buttons that copy and save it. */
export function Copyable({ text, file }: { text: string; file: string }) {
  const area = useRef<HTMLTextAreaElement>(null);
  const [outcome, setOutcome] = useStateFor([text], "");
  const copy = () => {
    area.current?.select();
    // `navigator.clipboard` is absent where Jupyter is served over plain HTTP.
    setOutcome(document.execCommand("copy") ? "Copied" : "Selected: press Ctrl+C");
  };
  // A line of megabytes, such as an array in base64, would stall the page. Copying still takes all of it.
  const lines = text.split("\n");
  const shown = lines.map((line) => (line.length > LONGEST_LINE ? abridged(line) : line)).join("\n");
  const onCopy = (event: ClipboardEvent) => {
    const { selectionStart, selectionEnd, value } = event.currentTarget as HTMLTextAreaElement;
    const first = value.slice(0, selectionStart).split("\n").length - 1;
    const chosen = value.slice(selectionStart, selectionEnd).split("\n");
    const restored = (line: string, at: number) =>
      line === abridged(lines[first + at]) ? lines[first + at] : line;
    event.clipboardData?.setData("text/plain", chosen.map(restored).join("\n"));
    event.preventDefault();
  };
  const rows = Math.min(lines.length, 16);
  return (
    <>
      <textarea ref={area} value={shown} onCopy={onCopy} readOnly rows={rows} wrap="off" aria-label={file} />
      <div class="buttons">
        <button class="primary" onClick={copy}>
          Copy
        </button>
        <button onClick={() => download(file, text)}>Download</button>
        <small role="status">{outcome}</small>
      </div>
    </>
  );
}
