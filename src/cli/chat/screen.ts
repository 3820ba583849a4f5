import { clearScreenDown, createInterface, cursorTo, type Interface, type Key, moveCursor } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { styleText } from "node:util";
import { oneLine } from "../../tools/display.js";

export interface Streams {
  stdin: Readable & { isTTY?: boolean };
  stdout: Writable & { isTTY?: boolean; columns?: number; hasColors?(): boolean };
  stderr: Writable;
}

const PROMPT = "> ";

/**
 * Output above, and below it the line being typed. The unfinished line of a reply and the status are part of
 * readline's prompt, which readline redraws whatever is typed.
 */
export class Screen {
  readonly input: Interface;
  /** A person types, as opposed to a pipe. */
  readonly isInteractive: boolean;
  readonly colours: boolean;
  readonly #streams: Streams;
  #isLive: boolean;
  #footer = { draft: "", status: "", prompt: PROMPT };

  constructor(streams: Streams) {
    const { stdin, stdout } = streams;
    this.#streams = streams;
    this.isInteractive = stdin.isTTY === true;
    this.#isLive = this.isInteractive && stdout.isTTY === true && process.env.TERM !== "dumb";
    this.colours = this.#isLive && stdout.hasColors?.() === true;
    const output = this.#isLive ? stdout : undefined;
    this.input = createInterface({ input: stdin, output, terminal: this.#isLive, crlfDelay: Infinity });
    if (!this.#isLive) return;

    // Enter leaves the prompt on the screen, so the lines that change are taken out of it first.
    stdin.prependListener("keypress", (_text, key: Key | undefined) => {
      if (key?.name === "return" || key?.name === "enter") this.#draw(this.#footer.prompt);
    });
    this.input.on("line", () => this.#draw());
    this.input.on("close", () => {
      this.#erase();
      this.#isLive = false;
    });
  }

  get columns(): number | undefined {
    return this.#streams.stdout.columns;
  }

  /** The conversation itself. The caller has made `text` safe for a terminal. */
  print(text: string): void {
    const rows = this.#erase();
    // Readline goes up by as many rows as its prompt had before it draws again.
    this.#streams.stdout.write(`${text}\n${"\n".repeat(rows)}`);
    this.#draw();
  }

  /** One line beside the conversation, which stays out of a pipe. */
  remark(text: string, style: "dim" | "yellow" = "dim"): void {
    this.show(this.paint(style, oneLine(text)));
  }

  /** As `remark`, for text that the caller has made safe. */
  show(text: string): void {
    if (this.#isLive) this.print(text);
    else this.#streams.stderr.write(`${text}\n`);
  }

  paint(style: Parameters<typeof styleText>[0], text: string): string {
    return this.colours ? styleText(style, text, { validateStream: false }) : text;
  }

  setFooter(change: { draft?: string; status?: string }): void {
    this.#footer = { ...this.#footer, ...change };
    this.#draw();
  }

  /** With no question, the usual prompt. */
  setQuestion(question?: string): void {
    this.#footer.prompt = question ?? PROMPT;
    if (question && !this.#isLive) this.#streams.stderr.write(question);
    this.#draw();
  }

  /** Drops what has been typed. */
  clearInput(): void {
    if (!this.#isLive) return;
    this.input.write(null, { ctrl: true, name: "e" });
    this.input.write(null, { ctrl: true, name: "u" });
  }

  #draw(only?: string): void {
    if (!this.#isLive) return;
    const { draft, status, prompt } = this.#footer;
    const above = prompt === PROMPT ? [draft, status && this.paint("dim", oneLine(status))] : [];
    this.input.setPrompt(only ?? [...above.filter(Boolean), prompt].join("\n"));
    this.input.prompt(true);
  }

  #erase(): number {
    if (!this.#isLive) return 0;
    const { stdout } = this.#streams;
    const { rows } = this.input.getCursorPos();
    moveCursor(stdout, 0, -rows);
    cursorTo(stdout, 0);
    clearScreenDown(stdout);
    return rows;
  }
}
