import { maskDecision } from "../../diagnosis/mask.js";
import { spellCall } from "../../diagnosis/report/wording.js";
import type { ApprovalDecision } from "../../journal/entries.js";
import type { ApprovalRequest, DecisionResult } from "../../journal/sql/approvals.js";
import { Thread } from "../../journal/thread.js";
import { isArguments } from "../../tools/arguments.js";
import { oneLine } from "../../tools/display.js";
import { messageOf, UserFixableError } from "../../util/errors.js";
import { type ResumeFlags, type StoreFlags, userName } from "../options.js";
import { print, printJson, word } from "../output.js";
import { settingsOf, withJournal, withStore } from "../setup.js";
import { isDiagnosis } from "./find.js";
import { describeApproval } from "./pending.js";
import { resume } from "./resume.js";

interface DecideFlags extends ResumeFlags {
  by?: string;
  resume: boolean;
}

const DONE = { approve: "approved", edit: "approved with other arguments", reject: "rejected", respond: "answered" };

export async function listApprovals({ config, json }: StoreFlags): Promise<void> {
  const approvals = await withJournal({ config }, (journal) => journal.approvals());
  if (json) return printJson({ approvals });
  const blocks = approvals.map((approval) => [`Thread ${oneLine(approval.threadId)}`, ...describeApproval(approval)]);
  print([blocks.map((lines) => lines.join("\n")).join("\n\n") || "Nothing waits for approval."]);
}

export function approve(id: string, flags: DecideFlags & { args?: string }): Promise<void> {
  const args = flags.args === undefined ? undefined : readArguments(flags.args);
  return decide(id, flags, (name) => (args ? { type: "edit", editedAction: { name, args } } : { type: "approve" }));
}

export const reject = (id: string, flags: DecideFlags & { reason?: string }) =>
  decide(id, flags, () => ({ type: "reject", message: flags.reason }));

async function decide(id: string, flags: DecideFlags, decisionOn: (tool: string) => ApprovalDecision): Promise<void> {
  const settings = settingsOf(flags);
  await withStore(settings, async (journal) => {
    const open = (await journal.approvals()).find((approval) => approval.id === id);
    const decision = maskDecision(decisionOn(open?.call.name ?? ""));
    const record = async () => announce(await journal.decide(id, decision, { by: flags.by ?? userName() }), decision);
    const thread = open && flags.resume && new Thread(await journal.peek(open.threadId));
    if (thread && isDiagnosis(thread)) return resume(journal, thread, { settings, flags, decide: record });
    if (await record()) print(["The thread acts on this when its own program resumes it."], process.stderr);
  });
}

/** Prints the decision that holds, and returns whether this process made it. Throws if it is not the `wanted` one. */
function announce(result: DecisionResult, wanted: ApprovalDecision): boolean {
  if (result.status === "unknown") {
    throw new UserFixableError("There is no such request. `oncall approvals list` shows the open ones.");
  }
  if (!("decision" in result)) {
    const expired = `This request has expired, so its call will not run. ${howToContinue(result.approval)}`;
    const withdrawn = `This request was withdrawn: ${result.reason ?? "its thread has moved on"}.`;
    throw new Error(result.status === "expired" ? expired : withdrawn);
  }
  const { status, approval, decision, by } = result;
  const { name, args } = decision.type === "edit" ? decision.editedAction : approval.call;
  const line = `${spellCall(name, args)} was ${status === "decided" ? "" : "already "}${DONE[decision.type]}${by ? ` by ${oneLine(by)}` : ""}.`;
  if (status !== "decided" && (decision.type !== wanted.type || wanted.type === "edit")) {
    throw new Error(`${line} The first decision holds.`);
  }
  print([line], process.stderr);
  return status === "decided";
}

const howToContinue = ({ threadId }: ApprovalRequest) =>
  `To continue without it: oncall threads resume ${word(threadId)}`;

function readArguments(text: string) {
  try {
    const args: unknown = JSON.parse(text);
    if (isArguments(args)) return args;
    throw new Error("it is no object");
  } catch (cause) {
    throw new UserFixableError(`--args must be a JSON object, such as '{"container":"api"}' (${messageOf(cause)}).`);
  }
}
