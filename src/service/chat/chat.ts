import type { Report } from "../../diagnosis/report/report.js";
import type { RecoveryCheck, Verdict } from "../../journal/aftermath.js";
import type { ApprovalEnding } from "../../journal/approvals.js";
import type { Settlement } from "../../journal/entries.js";
import type { AgentLogger } from "../../runtime/events.js";
import { TransientError, UserFixableError } from "../../util/errors.js";

/**
 * One chat platform. It neither queues nor retries: `post` and `update` throw a `TransientError` when trying again may
 * help, and a `UserFixableError` that names the fix when the operator has to act first.
 */
export interface Chat {
  readonly name: "slack" | "feishu" | "webhook";
  /** Where messages go that nobody asked for, such as reports on alerts. */
  readonly home: Place;
  /** The ids of the users who may approve, as `ChatEvent.user` spells them. */
  readonly approvers: readonly string[];
  /**
   * `key` names the message across attempts. Set `repeated` whenever an earlier attempt may have reached the platform,
   * so that its message is returned and no second one is posted.
   */
  post(place: Place, message: ChatMessage, key: string, options?: { repeated?: boolean }): Promise<Posted>;
  /** Replaces a message. Throws `MessageGoneError` when only a new one will do. */
  update(posted: Posted, message: ChatMessage): Promise<void>;
  /** Returns at once. It connects in the background, and keeps trying while the platform is down. */
  start(handle: ChatHandler): void;
  stop(): Promise<void>;
  /**
   * Present when events arrive over HTTP. Mount it at `POST /chat/NAME`, behind a limit on body size and with no token:
   * it checks the platform's signature.
   */
  readonly receive?: ((request: Request) => Promise<Response>) | undefined;
}

export interface ChatContext {
  env: NodeJS.ProcessEnv;
  logger: AgentLogger;
}

export interface Place {
  channel: string;
  /** The id of the thread's first message. Without it, a post starts a thread. */
  thread?: string | undefined;
}

/** Plain data, fit to store. As a place it is the message's thread, which is also the `place` of events from there. */
export interface Posted extends Place {
  thread: string;
  id: string;
}

/** Every text is shown as text. Only `link`, the address of the thread in the console, becomes a link. */
export type ChatMessage =
  ReportMessage | ApprovalMessage | WriteMessage | RecoveryMessage | HandoverMessage | NoticeMessage;

export interface ReportMessage {
  type: "report";
  /** The alert's name, or the question. */
  title: string;
  report: Report;
  /** A first look, which a later report will replace. */
  preliminary?: boolean | undefined;
  /** Shown near the top, such as why no model was asked. */
  note?: string | undefined;
  /** What a person has said of the first suspect. */
  verdict?: Verdict | undefined;
  /** The summary of the recovery check. */
  recovery?: string | undefined;
  /** The titles of the alerts of other groups that have the same cause. */
  linked?: string[] | undefined;
  link?: string | undefined;
}

/** Says whether an incident is over. */
export interface RecoveryMessage {
  type: "recovery";
  title: string;
  check: RecoveryCheck;
  link?: string | undefined;
}

export interface HandoverMessage {
  type: "handover";
  since: number;
  /** One line for each thread that needs a person, and for each other that found something. */
  open: string[];
  closed: string[];
  /** All of it, for a receiver that shows Markdown. */
  markdown: string;
  link?: string | undefined;
}

export interface ApprovalMessage {
  type: "approval";
  threadId: string;
  approvalId: string;
  tool: string;
  /** Shown whole, or else the message has no Approve button: when they are too long, or hold a credential. */
  args: unknown;
  reason: string;
  expiresAt: number;
  /** Takes the place of the buttons. A `by` that is one of the chat's `approvers` is shown as that person. */
  settled?: ApprovalEnding | undefined;
  link?: string | undefined;
}

/** Asks whether a write whose outcome is unknown took effect. */
export interface WriteMessage {
  type: "write";
  threadId: string;
  writeId: string;
  tool: string;
  args: unknown;
  startedAt: number;
  /** Takes the place of the buttons. */
  settled?: Settlement | undefined;
  link?: string | undefined;
}

interface NoticeMessage {
  type: "notice";
  text: string;
  link?: string | undefined;
}

/** What a button carries, and its click brings back. */
export type Click =
  | { threadId: string; approvalId: string; decision: "approve" | "reject" }
  | { threadId: string; writeId: string; happened: boolean }
  /** `judged` stands for the first suspect of the report that has the button. */
  | { threadId: string; verdict: Verdict["verdict"]; judged: string };

/** What a person has written into a form's fields, by their names. */
export type Answers = Record<string, string | null | undefined>;

/** Something a person did. What bots write never becomes an event. */
export type ChatEvent = {
  /** The same for every delivery of one event, and unique across platforms. */
  key: string;
  user: string;
  /** A mention outside any thread is the first message of its own. */
  place: Place & { thread: string };
} & (
  | { type: "mention"; text: string }
  /** In any thread that the bot can see, not only its own, and with no mention of it. */
  | { type: "reply"; text: string }
  | ({ type: "click"; answers?: Answers | undefined } & Click)
);

/**
 * Stores the event and returns within 3 seconds. The platform is acknowledged only then, so a throw brings a message
 * again; a click is never sent again, and its user is told to repeat it. A text that is returned is shown to the user,
 * privately where the platform can.
 */
export type ChatHandler = (event: ChatEvent) => Promise<string | undefined>;

/** The platform asks for a pause. */
export class RateLimitedError extends TransientError {
  override name = "RateLimitedError";
  readonly retryAfterMs: number;

  constructor(message: string, retryAfterMs: number) {
    super(message);
    this.retryAfterMs = retryAfterMs;
  }
}

/** The message to update, or the thread to post in, is deleted, locked or too old. Post anew, outside any thread. */
export class MessageGoneError extends UserFixableError {
  override name = "MessageGoneError";
}

/** The platform did not take a message, and we cannot tell from its answer whether it would take another. */
export class RefusedError extends UserFixableError {
  override name = "RefusedError";
}

/** The platform refused a message for its size, its form or its words. */
export class ContentRefusedError extends RefusedError {
  override name = "ContentRefusedError";
}
