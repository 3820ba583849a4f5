import type { ThreadItem } from "../../src/service/api/schemas.js";
import { RECOVERIES, VERDICTS } from "../state/notices.js";
import { Badge } from "./parts.js";

/** What came of a thread, in the same words in the list and on its page. */
export const Outcomes = ({ thread: { recovery, verdict } }: { thread: ThreadItem }) => (
  <>
    {recovery && <Badge tone={RECOVERIES[recovery.outcome].tone}>{RECOVERIES[recovery.outcome].label}</Badge>}
    {verdict && <Badge tone={VERDICTS[verdict.verdict].tone}>{VERDICTS[verdict.verdict].label}</Badge>}
  </>
);
