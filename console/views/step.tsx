import { stripControls, truncate } from "../../src/evidence/text.js";
import { closeDialog } from "../client/address.js";
import { spellDuration, spellExactly, spellSpend, spellTime } from "../state/format.js";
import { hashOf, type Route } from "../state/route.js";
import { wordRow } from "../state/rows.js";
import type { Row } from "../state/timeline.js";
import { Composer } from "./composer.js";
import { Badge, Dialog } from "./parts.js";

interface Props {
  row: Row;
  isLive: boolean;
  route: Route;
  /** Missing for a reader who may not fork. */
  fork: ((entryId: string, text: string, id: string) => Promise<unknown>) | undefined;
}

const MAX_TEXT_CHARS = 20_000;

/** All that the journal says of one row. */
export function StepDialog({ row, isLive, route, fork }: Props) {
  const { label, status, tone } = wordRow(row, isLive);
  const { at, span, entryId } = row;
  return (
    <Dialog class="step-dialog" title={label} onClose={closeDialog}>
      <p class="muted facts">
        {status && <Badge tone={tone}>{status}</Badge>}
        <span>{spellTime(at)}</span>
        {span?.to !== undefined && <span>took {spellDuration(span.to - span.from)}</span>}
        {row.kind === "model" && row.model && <span>{row.model}</span>}
        {row.kind === "model" && row.usage && <span>{spellSpend(row.usage)}</span>}
      </p>
      {"text" in row && row.text && <Told text={row.text} />}
      {row.kind === "tool" && (
        <>
          <Told text={spellExactly(row.call.args)} />
          {row.reason && <p>{stripControls(row.reason)}</p>}
          {row.evidence && <a href={hashOf({ ...route, place: { evidenceId: row.evidence.id } })}>Open the output</a>}
        </>
      )}
      {fork && (
        <div class="stack fork">
          <p class="muted">
            {isLive
              ? "To fork here, wait for the run to end, or cancel it."
              : "A fork goes on from behind this step, on a new branch. This branch stays, and no write is undone."}
          </p>
          {/* Only hidden, so that after a lost answer the same request is sent again, and no second one. */}
          <div hidden={isLive}>
            <Composer
              label="Message (optional)"
              verb="Fork here"
              isOptional
              send={(text, id) => fork(entryId, text, id)}
            />
          </div>
        </div>
      )}
    </Dialog>
  );
}

const Told = ({ text }: { text: string }) => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
  <pre class="told" tabIndex={0}>
    {stripControls(truncate(text, MAX_TEXT_CHARS))}
  </pre>
);
