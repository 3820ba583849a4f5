import { parse, stringify } from "../../journal/codec.js";
import { newId } from "../../journal/id.js";
import type { Snapshot, ThreadLog } from "../../journal/store.js";
import type { Thread } from "../../journal/thread.js";

interface Kept {
  snapshot?: Snapshot;
  outputs: Map<string, string>;
}

/**
 * The agents that run inside one node and have no store. If the node is suspended, they go into its thread as they
 * stand. When it runs again, those that had ended give their answers again, and the others go on.
 */
export class Subagents {
  /** One of them waits for a person. */
  isWaiting = false;
  readonly #thread: Thread;
  readonly #kept: Promise<Map<string, Kept>>;
  readonly #endings: Promise<void>[] = [];

  /** `storedAs` is what `store` returned when the node last ran. */
  constructor(thread: Thread, storedAs: string | undefined) {
    this.#thread = thread;
    this.#kept = storedAs ? thread.readEvidence(storedAs).then((text = "") => parse(text)) : Promise.resolve(new Map());
  }

  /** The thread of the sub-agent with this key. */
  async hold(key: string, threadId: string): Promise<ThreadLog> {
    let release = () => {};
    this.#endings.push(new Promise((resolve) => (release = resolve)));
    const all = await this.#kept.catch((error) => {
      release();
      throw error;
    });
    const kept: Kept = all.get(key) ?? { outputs: new Map() };
    all.set(key, kept);
    return {
      threadId,
      base: kept.snapshot,
      entries: [],
      durable: true,
      waited: false,
      async write({ evidence, snapshot }) {
        kept.snapshot = snapshot;
        for (const [id, text] of evidence) kept.outputs.set(id, text);
      },
      readEvidence: async (id) => kept.outputs.get(id),
      release: async () => release(),
    };
  }

  /** Waits for those that still run, because one that started afresh would repeat its writes. Returns the output's id. */
  async store(): Promise<string> {
    for (const ending of this.#endings) await ending;
    const id = `subagents-${newId()}`;
    this.#thread.storeEvidence(id, stringify(await this.#kept));
    return id;
  }
}
