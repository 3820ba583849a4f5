import { type ComponentChildren, createContext } from "preact";
import { useContext, useId, useLayoutEffect, useRef } from "preact/hooks";
import { stripControls } from "../../src/evidence/text.js";
import { spellAge, spellTime } from "../state/format.js";
import type { Tone } from "../state/notices.js";
import { hashOf } from "../state/route.js";
import { useNow } from "./hooks.js";

const ICONS = {
  check: "M3 8.5l3.2 3.2L13 4.8",
  close: "M4 4l8 8M12 4l-8 8",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.5v3.2M8 11.6v.1",
  blind: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM2.5 13.5l11-11",
  right: "M6 3.5L10.5 8 6 12.5",
  up: "M3.5 10L8 5.5l4.5 4.5",
  down: "M3.5 6L8 10.5 12.5 6",
  pulse: "M1.5 9h3l2-5.5 3 9 1.8-3.5h3.2",
};

export const Icon = ({ name }: { name: keyof typeof ICONS }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={ICONS[name]} />
  </svg>
);

export const Badge = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const Problem = ({ text }: { text: string | undefined }) =>
  text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;

export function Age({ at }: { at: number }) {
  const now = useNow(30_000);
  return (
    <time dateTime={new Date(at).toISOString()} title={spellTime(at)}>
      {spellAge(at, now)}
    </time>
  );
}

/** An export holds one thread, so it can only name the others. */
export const IsExport = createContext(false);

export const ThreadLink = ({ id, children }: { id: string; children: ComponentChildren }) =>
  useContext(IsExport) ? (
    <span>
      {children} (thread {id})
    </span>
  ) : (
    <a href={hashOf({ threadId: id })}>{children}</a>
  );

/** Names with their texts. One with no text is left out. */
export const Terms = ({ pairs }: { pairs: readonly (readonly [string, string | undefined])[] }) => (
  <dl class="terms">
    {pairs.map(
      ([term, text]) =>
        text && (
          <div key={term}>
            <dt class="muted">{stripControls(term)}</dt>
            <dd>{stripControls(text)}</dd>
          </div>
        ),
    )}
  </dl>
);

interface SectionProps {
  title: ComponentChildren;
  id?: string;
  class?: string;
  children: ComponentChildren;
}

export function Section({ title, children, ...rest }: SectionProps) {
  const heading = useId();
  return (
    <section {...rest} aria-labelledby={heading} tabIndex={-1}>
      <h2 id={heading}>{title}</h2>
      {children}
    </section>
  );
}

/** Goes to a section. A link cannot, because the fragment holds the route. */
export function goTo(id: string): void {
  const section = document.getElementById(id);
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
}

interface DialogProps {
  title: string;
  class: string;
  onClose(): void;
  children: ComponentChildren;
}

/** Open while it is rendered. The browser keeps the focus inside, and gives it back afterwards. */
export function Dialog({ title, onClose, children, ...rest }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  // The event also comes, late, for a dialog that has left the page. That was not the reader's doing.
  return (
    <dialog {...rest} ref={ref} aria-labelledby={heading} closedby="any" onClose={() => ref.current && onClose()}>
      <div class="dialog-head">
        <h2 id={heading}>{title}</h2>
        <button type="button" class="quiet square" aria-label="Close" onClick={() => ref.current?.close()}>
          <Icon name="close" />
        </button>
      </div>
      {children}
    </dialog>
  );
}

export const Jump = ({ section, children }: { section: string; children: ComponentChildren }) => (
  <button type="button" class="jump" onClick={() => goTo(section)}>
    {children}
  </button>
);
