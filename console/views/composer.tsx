import { useMemo, useState } from "preact/hooks";
import { useAction } from "./hooks.js";
import { Problem } from "./parts.js";

interface Props {
  label: string;
  verb: string;
  isOptional?: boolean;
  /** `id` stays the same while the text does, so that a second try after a lost answer is no second message. */
  send(text: string, id: string): Promise<unknown>;
}

/** A message box. Enter sends, and the text stays if that fails. */
export function Composer({ label, verb, isOptional, send }: Props) {
  const [text, setText] = useState("");
  const id = useMemo(() => crypto.getRandomValues(new Uint32Array(4)).join("-"), [text]);
  const { run, isBusy, error } = useAction();
  const canSend = !isBusy && (isOptional || text.trim() !== "");

  function submit(event: Event): void {
    event.preventDefault();
    // What was typed while it was being sent stays.
    const withoutSent = (now: string) => (now.startsWith(text) ? now.slice(text.length).trimStart() : now);
    if (canSend) void run(() => send(text.trim(), id).then(() => setText(withoutSent)));
  }

  return (
    <form class="stack" onSubmit={submit}>
      <div class="inline">
        <textarea
          rows={1}
          aria-label={label}
          placeholder={label}
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
        />
        <button type="submit" disabled={!canSend}>
          {verb}
        </button>
      </div>
      <Problem text={error} />
    </form>
  );
}
