import { once } from "node:events";
import { existsSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { getDefaultEnvironment } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ToolUnavailableError } from "../../util/errors.js";
import { parseJson } from "../../util/json.js";
import type { StdioServer } from "./config.js";
import { type ProcessTree, spawnTree } from "./process-tree.js";
import { MAX_MESSAGE_MIB } from "./protocol.js";
import type { Mask } from "./secrets.js";

const KEPT_OUTPUT_CHARS = 16_000;
const SHOWN_OUTPUT_CHARS = 600;
const LAST_WORDS_MS = 100;

/** Unlike the SDK's own, this one ends the whole process tree, takes large replies, and knows why a server stopped. */
export class StdioTransport implements Transport {
  onclose?: Transport["onclose"];
  onmessage?: Transport["onmessage"];

  #tree?: ProcessTree;
  #stopped = false;
  #line: Buffer[] = [];
  #lineBytes = 0;
  #output = "";

  constructor(
    private readonly server: StdioServer,
    private readonly mask: Mask,
    private readonly onLost: (reason: string) => void,
  ) {}

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.server;
    try {
      this.#tree = spawnTree(command, args, { env: { ...getDefaultEnvironment(), ...env }, cwd });
      await once(this.#tree.child, "spawn");
    } catch (error) {
      throw new ToolUnavailableError(explainSpawnError(error as NodeJS.ErrnoException, this.server));
    }
    const { child } = this.#tree;
    const stop = (code: number | null, signal: string | null) =>
      this.#stop(signal ? `its process was killed by ${signal}` : `its process exited with code ${code}`);
    child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => this.#keep(text));
    child.stdin.on("error", () => {});
    child.on("close", stop);
    // "close" never comes while a grandchild holds the pipes.
    child.on("exit", (code, signal) => setTimeout(stop, LAST_WORDS_MS, code, signal).unref());
  }

  async send(message: unknown): Promise<void> {
    // If the write fails, the process is gone, and its exit says more than the write's error would.
    this.#tree?.child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    this.#stop("it was closed");
    await this.#tree?.end();
  }

  /** The tail of stderr and of what on stdout was not MCP, as a clause for an error message. */
  get lastOutput(): string {
    const text = this.mask(stripVTControlCharacters(this.#output))
      .replace(/^[ \t]+at .*$/gm, "")
      .replace(/\s+/g, " ")
      .trim();
    return text && `; its last output: ${text.slice(-SHOWN_OUTPUT_CHARS).toWellFormed()}`;
  }

  #stop(reason: string): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#line = [];
    this.onLost(reason + this.lastOutput);
    this.onclose?.();
  }

  #keep(text: string): void {
    this.#output = (this.#output + text).slice(-KEPT_OUTPUT_CHARS);
  }

  #read(chunk: Buffer): void {
    for (let start = 0; start < chunk.length && !this.#stopped; ) {
      const newline = chunk.indexOf("\n", start);
      const end = newline < 0 ? chunk.length : newline + 1;
      this.#line.push(chunk.subarray(start, end));
      this.#lineBytes += end - start;
      start = end;
      if (this.#lineBytes > MAX_MESSAGE_MIB * 2 ** 20) {
        this.#stop(`it sent a message of more than ${MAX_MESSAGE_MIB} MiB, so it was stopped; ask it for less`);
      } else if (newline >= 0) {
        const line = Buffer.concat(this.#line).toString();
        this.#line = [];
        this.#lineBytes = 0;
        const message = parseMessage(line);
        if (message) this.onmessage?.(message);
        else this.#keep(line);
      }
    }
  }
}

/** A banner with no newline of its own runs into the message after it, hence the search for the brace. */
function parseMessage(line: string) {
  const message = line.includes('"jsonrpc"') ? parseJson(line.slice(line.indexOf("{"))) : undefined;
  return message as Parameters<Transport["send"]>[0] | undefined;
}

function explainSpawnError({ code }: NodeJS.ErrnoException, { command, cwd }: StdioServer): string {
  if (cwd && !existsSync(cwd)) return `its "cwd", ${cwd}, does not exist`;
  // Only the first word: arguments may hold secrets.
  const [program, ...rest] = command.split(" ");
  if (code !== "ENOENT") return `the command "${program}" cannot be run (${code})`;
  if (rest.length > 0) return `the command "${program} …" was not found; put its arguments in "args"`;
  return `the command "${program}" was not found; install it or give its full path`;
}
