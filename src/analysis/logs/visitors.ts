import { sumBy } from "../../util/collections.js";
import type { SystemModel } from "../model.js";
import { sizeOf } from "../readers/logs.js";
import { mentionsIn } from "../words.js";
import type { Complaint } from "./complaints.js";

/** Errors that visitors cause on any public server. `topic` matches a question that asks about them, and then they count. */
const MISTAKES: readonly { words: RegExp; topic: RegExp }[] = [
  {
    words:
      /Failed \w+ for .{1,80} from |authentication failure;.* rhost=\S|\[preauth\]|kex_exchange_identification|SASL \w+ authentication failed/,
    topic: /ssh|sftp|smtp|mail|(?:log|sign)\w*[ -]?[io]n|auth|password|attack|brute/i,
  },
  {
    words: /open\(\) "[^"]*" failed \(2: .*client: |\[client [^\]]+\].* (?:File does not exist|not found or unable)/,
    topic: /404|not found|missing|file|image|asset|static/i,
  },
  {
    words: /SSL_do_handshake\(\) failed .*handshaking, client: |TLS handshake error from /,
    topic: /ssl|tls|https|cert/i,
  },
];
/** This many new mistakes are no longer chance. */
const BURST = 20;

/** Returns a test of whether an error only tells of a visitor's mistake, while the rest goes on as usual. */
export function findVisitors({ complaints, logs, question }: SystemModel): (complaint: Complaint) => boolean {
  const isAsked = mentionsIn(question);
  const unasked = MISTAKES.filter(({ topic }) => !topic.test(question));
  const mistakes = new Set(
    complaints.filter(
      ({ component, quote }) => !isAsked(component) && unasked.some(({ words }) => words.test(quote.text)),
    ),
  );
  const total = sumBy(logs, (log) => sizeOf(log));
  const areFew = sumBy([...mistakes], ({ count }) => count) < total / 2;
  return (complaint) =>
    mistakes.has(complaint) &&
    (areFew || complaint.isRoutine) &&
    !(complaint.timing === "new" && complaint.count >= BURST);
}
