import type { SeenBefore } from "../../src/diagnosis/report/report.js";
import { spellTime } from "../state/format.js";
import { VERDICTS } from "../state/notices.js";
import { Badge, Section, Terms, ThreadLink } from "./parts.js";

const join = (...parts: (string | undefined)[]) => parts.filter(Boolean).join(": ");

/** Earlier incidents with the same evidence, and what people said of them. */
export const SeenBeforeSection = ({ seen = [] }: { seen: readonly SeenBefore[] | undefined }) =>
  seen.length > 0 && (
    <Section id="seen-before" title="Seen before">
      <ul class="card divided minor">
        {seen.map(({ threadId, at, suspect, cause, fix, verdict, refuted }) => (
          <li key={threadId} class="stack">
            <p class="facts">
              <ThreadLink id={threadId}>The incident of {spellTime(Date.parse(at))}</ThreadLink>
              <Badge tone={VERDICTS[verdict].tone}>{VERDICTS[verdict].label}</Badge>
            </p>
            {verdict !== "none" && (
              <Terms
                pairs={[
                  ["It was not", join(refuted?.suspect, refuted?.cause)],
                  ["It was", join(suspect, cause)],
                  ["The fix then", fix],
                ]}
              />
            )}
          </li>
        ))}
      </ul>
    </Section>
  );
