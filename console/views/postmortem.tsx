import { useEffect, useMemo } from "preact/hooks";
import type { ThreadItem } from "../../src/service/api/schemas.js";
import { closeDialog } from "../client/address.js";
import type { Reader } from "../client/reader.js";
import { useLoaded } from "./hooks.js";
import { Markdown } from "./markdown.js";
import { Dialog, Problem } from "./parts.js";

export function PostmortemDialog({ reader, thread }: { reader: Reader; thread: ThreadItem }) {
  const { id, state, verdict, recovery } = thread;
  const { value: text, error } = useLoaded(reader.postmortem, [state, verdict?.at, recovery?.at]);
  const file = useMemo(() => text && URL.createObjectURL(new Blob([text], { type: "text/markdown" })), [text]);
  useEffect(() => () => file && URL.revokeObjectURL(file), [file]);
  return (
    <Dialog class="postmortem" title="Postmortem" onClose={closeDialog}>
      <Problem text={error} />
      {text ? (
        <>
          <p class="muted facts">
            <span>Drafted from the journal. What only a person knows is marked as a gap.</span>
            <a href={file} download={`postmortem-${id}.md`}>
              Download as Markdown
            </a>
          </p>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
          <section aria-label="Draft" tabIndex={0}>
            <Markdown text={text} />
          </section>
        </>
      ) : (
        !error && <p class="empty">Drafting…</p>
      )}
    </Dialog>
  );
}
