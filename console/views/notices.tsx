import { stripControls } from "../../src/evidence/text.js";
import type { ThreadItem } from "../../src/service/api/schemas.js";
import { hashOf } from "../state/route.js";
import { Jump, Problem } from "./parts.js";

interface Props {
  thread: ThreadItem;
  /** What the address names and the thread lacks. */
  lacking: "branch" | "question" | "step" | undefined;
  /** Whether the report that is shown is of the current branch, and of its last question. */
  isCurrent: boolean;
  isLatest: boolean;
}

/** What a reader must know before they trust the report below. */
export function Notices({ thread: { id, verdict, suspect }, lacking, isCurrent, isLatest }: Props) {
  const isRefuted = verdict?.verdict === "wrong" && verdict.judged?.suspect === suspect;
  return (
    <>
      <Problem text={lacking && `This ${lacking === "branch" ? "thread" : "branch"} has no such ${lacking}.`} />
      {!(isCurrent && isLatest) ? (
        <p class="card notice">
          {isCurrent ? "This report answers an earlier question." : "This branch was left."}
          <a href={hashOf({ threadId: id })}>Go to the latest</a>
        </p>
      ) : (
        isRefuted && (
          <p class="card notice warn">
            {verdict.by ?? "A person"} says that this diagnosis is wrong
            {verdict.suspect && `, and that it was ${stripControls(verdict.suspect)}`}.
            <Jump section="verdict">See the verdict</Jump>
          </p>
        )
      )}
    </>
  );
}
