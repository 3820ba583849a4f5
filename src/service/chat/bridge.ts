import { diagnosisOf } from "../../diagnosis/memory/diagnosis.js";
import { MAX_QUESTION_CHARS } from "../../diagnosis/question.js";
import { isTooLong } from "../../diagnosis/requests.js";
import { countOf } from "../../evidence/text.js";
import type { Journal } from "../../journal/journal.js";
import { UserFixableError } from "../../util/errors.js";
import { judgeThread } from "../incidents/verdicts.js";
import { fingerprint } from "../signatures.js";
import { decideApproval, settleWrite } from "../store/decisions.js";
import { latestOf } from "../store/successor.js";
import { OverloadedError, type WorkStore } from "../store/work-store.js";
import type { Chat, ChatEvent, ChatHandler } from "./chat.js";
import type { Outbox } from "./outbox.js";
import { addPlace } from "./places.js";

const APPROVAL_STANDS =
  "The request for approval still stands, and I will read your message once it is decided. To withdraw it and redirect me, mention me.";

/** Turns what people do in one chat into work on threads. */
export function bridge(chat: Chat, parts: { store: WorkStore; journal: Journal; outbox: Outbox }): ChatHandler {
  const { store, journal } = parts;
  const mayApprove = ({ user }: ChatEvent) => chat.approvers.includes(user);

  async function click(event: Extract<ChatEvent, { type: "click" }>) {
    if (!mayApprove(event))
      return `Only the people in chat.${chat.name}.approvers may decide. Your id is ${event.user}.`;
    if ("verdict" in event) return judge(event);
    if ("writeId" in event) {
      const settlement = { happened: event.happened, by: event.user };
      return (await settleWrite({ store, journal }, event.threadId, event.writeId, settlement)).problem;
    }
    const decision = { type: event.decision };
    return (await decideApproval({ store, journal }, event.approvalId, decision, event.user)).problem;
  }

  async function judge({ threadId, verdict, judged, answers, user }: Extract<ChatEvent, { verdict: string }>) {
    const thread = await journal.thread(threadId);
    if (!thread) return "This thread has been deleted.";
    const suspect = (await diagnosisOf(await journal.peek(threadId)))?.report.suspects[0]?.name;
    if (fingerprint(suspect) !== judged) return "A later report names another suspect. Give your verdict there.";
    // A second click on the same button must not wipe what was written since the first.
    if (!answers && thread.verdict?.verdict === verdict && thread.verdict.judged?.suspect === suspect) return undefined;
    const said = (name: string) => answers?.[name]?.trim() || undefined;
    const given = { verdict, suspect: said("suspect"), cause: said("cause"), fix: said("fix"), by: user };
    return judgeThread(parts, threadId, given).then(
      () => undefined,
      (error) => (error instanceof UserFixableError && !error.cause ? error.message : Promise.reject(error)),
    );
  }

  async function say(event: Extract<ChatEvent, { text: string }>) {
    const { channel, thread: chatThread } = event.place;
    const known = await store.db
      .selectFrom("oncall_places")
      .select("thread_id")
      .where("chat", "=", chat.name)
      .where("channel", "=", channel)
      .where("chat_thread", "=", chatThread)
      .executeTakeFirst();
    const text = event.text.trim() || (known ? "" : "What is wrong?");
    if (!text || (!known && event.type === "reply")) return undefined;
    if (isTooLong(text)) return `That is over ${countOf(MAX_QUESTION_CHARS, "character")}. Say it in fewer.`;

    // Made from the place, so that two deliveries of a first mention meet on one thread.
    const threadId = known?.thread_id ?? fingerprint(chat.name, channel, chatThread);
    return store.transact(async (_trx, lock) => {
      const thread = await latestOf(await lock(threadId), lock);
      if (!(await thread.isNew(event.key))) return undefined;
      // "Thanks" must not cost an approval. Only a message that addresses the bot is taken for steering then.
      const leavesApproval = thread.isWaiting && event.type === "reply";
      if (!thread.isUnfinished || leavesApproval) await store.assertCapacity(thread.trx);
      await thread.open(chat.name);
      if (!thread.labels.source) await thread.label({ source: "chat", title: text });
      await addPlace(thread.trx, chat, event.place, thread.id);
      const sender = { by: event.user, guest: !mayApprove(event) };
      await (leavesApproval ? thread.followUp(text, sender) : thread.steer(text, sender));
      return leavesApproval ? APPROVAL_STANDS : undefined;
    });
  }

  return (event) =>
    event.type === "click"
      ? click(event)
      : say(event).catch((error) => (error instanceof OverloadedError ? error.message : Promise.reject(error)));
}
