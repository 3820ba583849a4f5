import { FIRST_LOOK } from "../../diagnosis/first-look/gather.js";
import { spellCall } from "../../diagnosis/report/wording.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { AgentEvent } from "../../runtime/events.js";
import { oneLine } from "../../tools/display.js";
import { printProblem } from "../output.js";

export interface Progress {
  show(event: AgentEvent): void;
  /** Leaves the terminal to `work` until that is done. */
  whilePaused<Result>(work: () => Promise<Result>): Promise<Result>;
  stop(): void;
}

/** The status during a model call, by its purpose. */
export const DOING = { step: "Asking the model", summary: "Summarising", wrap_up: "Wrapping up" };

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const CLEAR_LINE = "\r\x1b[K";
/** A status line that wraps cannot be cleared, so the terminal is told to cut it instead. */
const unwrapped = (text: string) => `\x1b[?7l${text}\x1b[?7h`;

/** On a terminal, a status line and a line for each of the model's calls. Elsewhere only warnings. */
export function startProgress(): Progress {
  const { stderr } = process;
  const isLive = stderr.isTTY && process.env.TERM !== "dumb";
  const startedAt = Date.now();
  let status = "Connecting";
  let checks = 0;
  let isPaused = false;

  const clear = () => isLive && !isPaused && stderr.write(CLEAR_LINE);
  function draw() {
    const elapsed = Date.now() - startedAt;
    const frame = FRAMES[Math.floor(elapsed / 100) % FRAMES.length];
    if (!isPaused)
      stderr.write(CLEAR_LINE + unwrapped(`${frame} ${Math.floor(elapsed / 1_000)} s  ${oneLine(status)}`));
  }
  const timer = isLive ? setInterval(draw, 100) : undefined;

  function show(event: AgentEvent): void {
    if (event.type === "warning") {
      clear();
      printProblem(event.message);
    } else if (event.type === "run_start") {
      status = "Taking a first look";
    } else if (event.delegate === FIRST_LOOK) {
      if (event.type === "tool_end") status = `Taking a first look: ${countOf(++checks, "source")} read`;
    } else if (event.type === "model_start") {
      const step = event.purpose === "step" ? `, step ${event.step}` : "";
      status = `${DOING[event.purpose]}${step} (Ctrl-C ends with what was found)`;
    } else if (event.type === "tool_start") {
      status = `Calling ${event.tool}`;
    } else if (event.type === "tool_end" && isLive && !isPaused) {
      const call = truncate(spellCall(event.tool, event.args), 100);
      stderr.write(`${CLEAR_LINE}  ${call}: ${event.outcome.replace("_", " ")}\n`);
    }
  }

  return {
    show,
    whilePaused(work) {
      clear();
      isPaused = true;
      return work().finally(() => {
        isPaused = false;
      });
    },
    stop() {
      clearInterval(timer);
      clear();
    },
  };
}
