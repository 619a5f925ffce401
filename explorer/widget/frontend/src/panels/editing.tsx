/** Editing the model: text that is edited in place, the menu of a node or edge, and Save model. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { App } from "../app";
import { ARROW_STEPS, Field, Form, IconButton, Labelled, type Parent, Problem } from "../controls";
import { useApp, useDismissal, useEvent, useRemembered, useRootEvent, useStateFor } from "../hooks";
import type { EditOffer, SavedModel, Target } from "../messages";
import { type Closable, openPopup } from "./popup";

/** What the menu is for, and where it opens in the window. */
export type EditRequest = { target: Target; x: number; y: number };

const MARGIN = 4;

export const canEdit = (app: App): boolean => app.live && !app.region;

const subject = (app: App, target: Target) => ({
  graph: app.after,
  node: "node" in target ? target.node : null,
  value: "value" in target ? target.value : null,
});
type Subject = ReturnType<typeof subject>;

const apply = (app: App, on: Subject, action: string, texts: Record<string, string> = {}) =>
  app.command("apply_edit", { ...on, action, texts });

/** Sends a form. The form shows a failure itself, since the page's message would cover it. */
function useSending(): [
  failure: string,
  send: <Answer>(job: Promise<Answer>) => Promise<Answer | undefined>,
] {
  const app = useApp();
  const [failure, setFailure] = useState("");
  const send = <Answer,>(job: Promise<Answer>) => {
    setFailure("");
    return app.busy(job.catch((error: Error) => void setFailure(error.message)));
  };
  return [failure, send];
}

const Failure = ({ text }: { text: string }) => <div role="alert">{text && <Problem>{text}</Problem>}</div>;

type EditableProps = { target: Target; label: string; text: string; action: string; option: string };

/** Its content, with a pencil that turns it into a field. Enter makes the edit, and Escape leaves it. */
export function Editable(props: Parent<EditableProps & { fixed?: Record<string, string> }>) {
  const { target, label, text, action, option, fixed, children } = props;
  const app = useApp();
  const [typed, setTyped] = useStateFor<string | null>([JSON.stringify(target), text, app.after], null);
  const element = useRef<HTMLDivElement>(null);
  const isOpen = typed !== null;
  useLayoutEffect(() => {
    const field = element.current?.querySelector("input");
    field?.focus({ preventScroll: true });
    field?.select();
  }, [isOpen]);
  const leave = () => {
    app.focus();
    setTyped(null);
  };
  const submit = async () => {
    if (typed === text) return leave();
    app.focus(); // The field goes with the step, and would take the keyboard with it.
    const isDone = await apply(app, subject(app, target), action, { ...fixed, [option]: typed ?? "" });
    if (!isDone) element.current?.querySelector("input")?.focus({ preventScroll: true });
  };
  if (!canEdit(app)) return <>{children}</>;
  return (
    <div class="editable" ref={element}>
      {isOpen ? (
        <Form submit={submit}>
          <Field
            label={label}
            value={typed}
            edit={setTyped}
            onKeyDown={(event) => event.key === "Escape" && leave()}
          />
        </Form>
      ) : (
        <>
          <div>{children}</div>
          <IconButton label={`Edit ${label}`} icon="pencil" onClick={() => setTyped(text)} />
        </>
      )}
    </div>
  );
}

/** Opens the same menu as a right click, for touch and the keyboard. */
export function EditButton({ target }: { target: Target }) {
  const app = useApp();
  const open = ({ currentTarget }: Event) => {
    const { left, bottom } = (currentTarget as Element).getBoundingClientRect();
    app.emit("edit", { target, x: left, y: bottom });
  };
  return canEdit(app) ? (
    <IconButton class="icon edits" label="Edits" icon="more" aria-haspopup="menu" onClick={open} />
  ) : null;
}

export function EditMenu() {
  const app = useApp();
  const [menu, setMenu] = useState<(EditRequest & { on: Subject; offers: EditOffer[] }) | null>(null);
  const element = useRef<HTMLDivElement>(null);
  const close = () => {
    setMenu(null);
    app.focus();
  };
  useEvent("edit", async (asked) => {
    const on = subject(app, asked.target);
    const offers = await app.busy(app.ask("edits_for", on));
    setMenu(offers?.length ? { ...asked, on, offers } : null);
  });
  useEvent("frame", () => setMenu(null));
  useRootEvent("pointerdown", (_, target) => target.closest(".edit-menu") || setMenu(null));
  useDismissal(!!menu, close);
  useLayoutEffect(() => {
    const list = element.current;
    if (!list || !menu) return;
    const { left, top, width, height } = app.root.getBoundingClientRect();
    const x = Math.min(menu.x - left, width - list.offsetWidth - MARGIN);
    const y = Math.min(menu.y - top, height - list.offsetHeight - MARGIN);
    list.style.inset = `${Math.max(y, MARGIN)}px auto auto ${Math.max(x, MARGIN)}px`;
    list.querySelector("button")?.focus({ preventScroll: true });
  }, [menu]);
  if (!menu) return null;
  const choose = (offer: EditOffer) => {
    close();
    if (!offer.fields?.length) apply(app, menu.on, offer.action);
    else openPopup(app, offer.label, ({ close }) => <EditForm on={menu.on} {...{ offer, close }} />);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const by = ARROW_STEPS[event.key];
    if (!by) return;
    event.preventDefault();
    event.stopPropagation();
    const items = [...(element.current?.querySelectorAll("button") ?? [])];
    items.at((items.indexOf(event.target as HTMLButtonElement) + by) % items.length)?.focus();
  };
  return (
    <div class="edit-menu floating" role="menu" aria-label="Edit" ref={element} onKeyDown={onKeyDown}>
      {menu.offers.map((offer) => (
        <button role="menuitem" aria-label={offer.label} onClick={() => choose(offer)}>
          {offer.label + (offer.fields?.length ? "…" : "")}
        </button>
      ))}
    </div>
  );
}

function EditForm({ on, offer, close }: Closable & { on: Subject; offer: EditOffer }) {
  const app = useApp();
  const fields = offer.fields ?? [];
  const [texts, setTexts] = useState(
    Object.fromEntries(fields.map((each) => [each.option, each.text ?? ""])),
  );
  const [failure, send] = useSending();
  const submit = async () =>
    (await send(app.ask("apply_edit", { ...on, action: offer.action, texts }))) && close();
  return (
    <Form submit={submit}>
      <p class="muted edited">{offer.subject}</p>
      <div class="fields">
        {fields.map(({ option, label, hint }) => (
          <Labelled label={label}>
            <Field
              label={label}
              placeholder={hint}
              value={texts[option]}
              edit={(text) => setTexts({ ...texts, [option]: text })}
            />
          </Labelled>
        ))}
      </div>
      <Failure text={failure} />
      <div class="buttons">
        <button class="primary" type="submit" aria-label="Apply the edit">
          Apply
        </button>
      </div>
    </Form>
  );
}

export function SaveModel() {
  const app = useApp();
  const { title, suffix } = app.history;
  const [path, setPath] = useRemembered("model file", `${title.replace(/\.\w+$/, "")}_edited${suffix}`);
  const [saved, setSaved] = useStateFor<SavedModel | null | undefined>([path, app.step.graph], null);
  const replace = !!saved?.is_taken;
  const [failure, send] = useSending();
  return (
    <Form submit={async () => setSaved(await send(app.ask("save_current", { path, replace })))}>
      <div class="fields">
        <Labelled label="File">
          <Field label="File to save the model in" value={path} edit={setPath} />
        </Labelled>
      </div>
      <Failure text={failure} />
      <div class="buttons">
        <button class="primary" type="submit" aria-label={replace ? "Replace" : "Save"}>
          {replace ? "Replace" : "Save"}
        </button>
      </div>
      <p class="muted" role="status">
        {saved && (replace ? `${saved.path} exists already.` : `Saved ${saved.path}`)}
      </p>
    </Form>
  );
}
