import type { Report } from "../../diagnosis/report/report.js";
import { spellCall } from "../../diagnosis/report/wording.js";
import { redact } from "../../evidence/redact.js";
import { truncate } from "../../evidence/text.js";
import type { AgentEvent } from "../../runtime/events.js";
import { oneLine } from "../../tools/display.js";
import { parseJson } from "../../util/json.js";
import { DOING } from "../diagnose/progress.js";
import { MAX_COLUMNS, renderTerminal, wrap } from "../diagnose/terminal.js";
import { describeEnding } from "../threads/pending.js";
import type { Screen } from "./screen.js";

const REDRAW_MS = 40;
const HINT = "(type to steer, Ctrl-C stops)";

/** Shows runs: the model's words as they arrive, its calls, and the checked report. */
export class RunView {
  readonly #screen: Screen;
  readonly #shown = new Set<string>();
  /** By call id, why a call that a person was asked about will not run. */
  readonly #refusals = new Map<string, string>();
  #reply = "";
  #printedLines = 0;
  /** What the last reply showed. */
  #said = "";
  #redraw: NodeJS.Timeout | undefined;

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  readonly onEvent = (event: AgentEvent): void => {
    const screen = this.#screen;
    const doing = (what: string) => screen.setFooter({ status: `${what} ${HINT}` });
    if (event.delegate) return;
    if (event.type === "run_start") doing("Reading the sources");
    else if (event.type === "model_start") doing(DOING[event.purpose]);
    else if (event.type === "token") this.#add(event.text);
    else if (event.type === "model_end") this.#endReply();
    else if (event.type === "tool_start") doing(`Calling ${event.tool}`);
    else if (event.type === "tool_progress")
      doing(`${event.tool}: ${truncate(redact(JSON.stringify(event.progress) ?? ""), 80)}`);
    else if (event.type === "approval_decided" && event.decision === "reject")
      this.#refusals.set(event.callId, describeEnding({ outcome: event.lapse ?? "rejected" }));
    else if (event.type === "tool_end") {
      const call = truncate(redact(spellCall(event.tool, event.args)), 200);
      const why = event.reason ? ` (${truncate(event.reason, 200)})` : "";
      screen.remark(`· ${call}: ${this.#refusals.get(event.callId) ?? event.outcome.replace("_", " ") + why}`);
      this.#refusals.delete(event.callId);
    }
  };

  readonly onReport = (report: Report): void => {
    const screen = this.#screen;
    if (report.stopReason === "running") {
      const names = report.suspects.slice(0, 3).map(({ name }) => name);
      if (names.length > 0) screen.remark(`· first look: ${names.join(", ")}`);
      return;
    }
    const said = oneLine(this.#said);
    this.#said = "";
    const summary = report.summary.split("\n").filter((line) => !said.includes(oneLine(line)));
    const isAnswer = report.basis === "model" && report.stopReason === "answered";
    const news = {
      summary: summary.join("\n"),
      suspects: this.#unlessShown(report.suspects),
      ruledOut: this.#unlessShown(report.ruledOut),
      nextSteps: this.#unlessShown(report.nextSteps),
      blindSpots: report.blindSpots.filter((spot) => this.#unlessShown([spot]).length > 0 || !isAnswer),
    };
    const text = renderTerminal({ ...report, ...news }, { columns: screen.columns, colours: screen.colours });
    // "Nothing stands out" under an answer about something else would read as an all-clear.
    const hasHeadline = !isAnswer || news.suspects.length > 0 || report.status === "inconclusive";
    screen.print(hasHeadline ? `\n${text}` : text.slice(text.indexOf("\n") + 1));
  };

  /** Each report stands alone, and a conversation should not repeat itself. */
  #unlessShown<Item>(items: Item[]): Item[] {
    const key = JSON.stringify(items);
    const isNew = !this.#shown.has(key);
    this.#shown.add(key);
    return isNew ? items : [];
  }

  #add(token: string): void {
    this.#reply += token;
    this.#redraw ??= setTimeout(() => this.#drawReply(false), REDRAW_MS);
  }

  #endReply(): void {
    this.#drawReply(true);
    this.#reply = "";
    this.#printedLines = 0;
  }

  /** From the whole reply each time, since an escape or a credential may be split over tokens. */
  #drawReply(isWhole: boolean): void {
    clearTimeout(this.#redraw);
    this.#redraw = undefined;
    this.#said = redact(wordsOf(this.#reply));
    const width = Math.min(this.#screen.columns || MAX_COLUMNS, MAX_COLUMNS);
    const lines = this.#said.split("\n").flatMap((line) => wrap("  ", oneLine(line), width));
    const draft = isWhole ? "" : (lines.pop() ?? "");
    const finished = lines.slice(this.#printedLines);
    this.#printedLines += finished.length;
    this.#screen.setFooter({ draft });
    if (finished.length > 0) this.#screen.print(finished.join("\n"));
  }
}

/** A reply's prose, and of an answer in the report's form the summary. The rest is shown once it has been checked. */
function wordsOf(reply: string): string {
  const text = reply.replace(/^\s*<think>.*?(?:<\/think>|$)/s, "");
  const start = text.search(/(?:`{3}\w*\s*)?\{\s*(?:"|$)|^`{1,3}\w*\s*$/);
  if (start < 0) return text;
  const [, summary = ""] = /"summary"\s*:\s*"((?:[^"\\]|\\u[\da-fA-F]{4}|\\[^u])*)/.exec(text.slice(start)) ?? [];
  return `${text.slice(0, start)}\n${parseJson(`"${summary}"`) ?? summary}`;
}
