import type { InternalDiagnoser } from "../diagnosis/internal.js";
import { redact } from "../evidence/redact.js";
import type { SourceItem } from "./api/schemas.js";
import type { Chat } from "./chat/chat.js";
import type { ModelHealth } from "./model-health.js";
import type { LastUses, Use } from "./store/last-uses.js";

export type Trial = Pick<SourceItem, "name" | "status" | "detail">;

interface Watched {
  /** Tries the files and the built-in sources, each with a small read. */
  trySources(): Promise<Trial[]>;
  mcpServers: readonly string[];
  /** Undefined while the servers are starting. */
  downServers(): ReturnType<InternalDiagnoser["downServers"]> | undefined;
  model: ModelHealth | undefined;
  chats: readonly Chat[];
  uses: LastUses;
}

/** How long a result holds, and how long if a person asks for a new one. */
const FRESH_MS = { usual: 30_000, asked: 5_000 };

/** The health of the service's dependencies. A chat is judged by its last use, since a probe would post a message. */
export class Health {
  readonly #watched: Watched;
  #trials: { at: number; results: Promise<Trial[]> } | undefined;

  constructor(watched: Watched) {
    this.#watched = watched;
  }

  async read({ isAsked = false } = {}): Promise<SourceItem[]> {
    const { chats, uses } = this.#watched;
    const freshMs = isAsked ? FRESH_MS.asked : FRESH_MS.usual;
    const ofChat = async ({ name }: Chat): Promise<SourceItem> => ({
      name,
      kind: "chat",
      ...judge(await uses.read(name)),
    });
    const [sources, ...others] = await Promise.all([
      this.#sources(freshMs),
      this.#model(freshMs, isAsked),
      ...chats.map(ofChat),
    ]);
    return [...sources, ...this.#servers(), ...others];
  }

  async #sources(freshMs: number): Promise<SourceItem[]> {
    const now = Date.now();
    if (!this.#trials || now - this.#trials.at > freshMs)
      this.#trials = { at: now, results: this.#watched.trySources() };
    const { at, results } = this.#trials;
    return (await results).map((trial) => ({ ...trial, kind: "source", checkedAt: at }));
  }

  #servers(): SourceItem[] {
    const down = this.#watched.downServers();
    return this.#watched.mcpServers.map((name) => {
      const facts = { name, kind: "source", checkedAt: Date.now() } as const;
      if (!down)
        return {
          ...facts,
          status: "unknown",
          detail: "The MCP servers are starting. Runs wait up to 30 seconds for them.",
        };
      const outage = down.find(({ server }) => server === name);
      return outage
        ? { ...facts, status: "down", detail: redact(outage.reason) }
        : { ...facts, status: "ok", detail: "The MCP server is connected." };
    });
  }

  async #model(freshMs: number, isAsked: boolean): Promise<SourceItem> {
    const { model } = this.#watched;
    if (model) return { name: model.name, kind: "model", ...judge(await model.read(freshMs, isAsked)) };
    const detail = "None is named, so reports list only what stands out.";
    return { name: "model", kind: "model", status: "warn", detail, checkedAt: Date.now() };
  }
}

function judge(use: Use | undefined): Omit<SourceItem, "name" | "kind"> {
  if (!use) return { status: "unknown", detail: "It has not been used yet.", checkedAt: Date.now() };
  const fine = use.isProbe ? "It answered a small request." : "Its last use went well.";
  return { status: use.failure ? "down" : "ok", detail: use.failure ?? fine, checkedAt: use.at };
}
