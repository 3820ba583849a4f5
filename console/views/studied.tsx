import { useState } from "preact/hooks";
import type { Reader } from "../client/reader.js";
import type { Stored } from "../evidence/stored.js";
import { spellValue } from "../state/format.js";
import type { Output } from "../state/outputs.js";
import { useLoaded } from "./hooks.js";

/** What one section fetches unasked, perhaps on a phone. */
const MAX_CHARS = 25_000_000;

/** Fetches the outputs that fit, and has `study` work on them. `offer` names the others, and fetches them when asked. */
export function useStudied<Value>(
  reader: Reader,
  outputs: readonly Output[],
  study: (stored: Stored[], signal: AbortSignal) => Promise<Value>,
  inputs: unknown[],
  maxChars = MAX_CHARS,
) {
  const [wantsAll, setWantsAll] = useState(false);
  let room = wantsAll ? Infinity : maxChars;
  const taken = outputs.filter(({ chars }) => {
    const fits = chars <= room;
    if (fits) room -= chars;
    return fits;
  });
  const ids = taken.map(({ id }) => id).join();
  const { value, error } = useLoaded(
    async (signal) => {
      const stored = await Promise.all(taken.map((output) => fetchStored(reader, output, signal)));
      return { ids, studied: stored.length > 0 ? await study(stored, signal) : undefined };
    },
    [ids, ...inputs],
  );

  const left = outputs.filter((output) => !taken.includes(output));
  const offer = left.length > 0 && (
    <p class="notice offer">
      <span>Too large to load unasked: {left.map(({ label }) => label).join(", ")}</span>
      <button type="button" onClick={() => setWantsAll(true)}>
        Load{" "}
        {spellValue(
          left.reduce((sum, { chars }) => sum + chars, 0),
          { unit: "B" },
        )}
      </button>
    </p>
  );
  return { value: value?.studied, error, isLoading: !error && taken.length > 0 && value?.ids !== ids, offer };
}

async function fetchStored(reader: Reader, { id, label, hasRecords }: Output, signal: AbortSignal): Promise<Stored> {
  const [text, records] = await Promise.all([
    reader.bytes(id, signal),
    hasRecords ? reader.bytes(`${id}.records`, signal) : undefined,
  ]);
  return { evidenceId: id, name: label, text, records };
}
