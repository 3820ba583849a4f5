import { type Clock, firstStamps } from "../../evidence/logs/times.js";
import { median } from "../../evidence/numbers.js";
import { countTroubles } from "../../evidence/severity.js";
import { splitLines } from "../../evidence/text.js";
import type { FoundTime } from "../../evidence/time.js";
import { CHUNK_BYTES, headOf, type TextFile } from "./content.js";
import { Decoder } from "./encoding.js";
import { type ByteRange, cutOff } from "./text.js";

export const SAMPLE_BYTES = 2 ** 14;
const SPREAD = 64;
/** A sample's time is the median of this many lines, because a line may mention another time than its own. */
const VOTES = 5;

/** A look at a few lines of a log. */
export interface Sample {
  offset: number;
  time: number | undefined;
  /** How many words of trouble it holds. */
  troubles: number;
}

/** What is known of a log without reading it. */
export interface Survey {
  /** The size of its text, after gunzip. */
  bytes: number;
  /** In the order of the file. */
  samples: Sample[];
  /** The time of its last line. */
  last: FoundTime | undefined;
  problem?: string | undefined;
  /** Adds samples that are spread over a range. A compressed file has all of its samples from the start. */
  refine(range: ByteRange, count: number): Promise<void>;
}

/** Samples a file by seeking, or a compressed one in one pass, at least every `stepBytes`. */
export async function survey(file: TextFile, clock: Clock, stepBytes: number, signal: AbortSignal): Promise<Survey> {
  const { encoding } = await headOf(file);
  // An even offset keeps UTF-16 in step.
  const decode = (offset: number, bytes: Uint8Array) => new Decoder(encoding).decode(bytes.subarray(offset % 2));
  const samples: Sample[] = [];

  function add(offset: number, bytes: Uint8Array): void {
    const text = decode(offset, bytes.subarray(0, SAMPLE_BYTES));
    const lines = splitLines(text).slice(offset > 0 ? 1 : 0);
    const times = firstStamps(lines, VOTES, clock).map(({ time }) => time);
    samples.push({ offset, time: times.length > 0 ? median(times) : undefined, troubles: countTroubles(text) });
  }

  if (file.isPacked) {
    let [bytes, next] = [0, 0];
    let tail: Uint8Array = new Uint8Array();
    let problem: string | undefined;
    try {
      for await (const chunk of file.read()) {
        signal.throwIfAborted();
        for (; next < bytes + chunk.length; next += Math.min(stepBytes, CHUNK_BYTES))
          add(next, chunk.subarray(next - bytes));
        bytes += chunk.length;
        tail = Buffer.concat([tail, chunk.subarray(-SAMPLE_BYTES)]).subarray(-SAMPLE_BYTES);
      }
    } catch (error) {
      if (signal.aborted || bytes === 0) throw error;
      problem = cutOff(error);
    }
    return {
      bytes,
      samples,
      last: lastStampIn(decode(bytes - tail.length, tail), clock),
      problem,
      refine: async () => {},
    };
  }

  async function refine({ start, end }: ByteRange, count: number): Promise<void> {
    const step = Math.max((end - start) / (count + 1), SAMPLE_BYTES / 2);
    for (let at = start + step; Math.round(at) < end; at += step) {
      signal.throwIfAborted();
      add(Math.round(at), await sampleAt(file, Math.round(at)));
    }
    samples.sort((a, b) => a.offset - b.offset);
  }
  const tailAt = Math.max(file.bytes - SAMPLE_BYTES, 0);
  const tail = await sampleAt(file, tailAt);
  add(0, await sampleAt(file, 0));
  add(tailAt, tail);
  await refine({ start: 0, end: tailAt }, Math.min(SPREAD, Math.floor(file.bytes / CHUNK_BYTES)));
  return { bytes: file.bytes, samples, last: lastStampIn(decode(tailAt, tail), clock), refine };
}

async function sampleAt(file: TextFile, offset: number): Promise<Uint8Array> {
  for await (const chunk of file.read(offset, SAMPLE_BYTES)) return chunk;
  return new Uint8Array();
}

export function lastStampIn(text: string, clock: Clock): FoundTime | undefined {
  return firstStamps(splitLines(text.slice(-SAMPLE_BYTES)).reverse(), 1, clock)[0];
}

/** The time of the last line of a file that is not compressed. */
export async function lastStampOf(file: TextFile, clock: Clock): Promise<FoundTime | undefined> {
  const { encoding } = await headOf(file);
  const offset = Math.max(file.bytes - SAMPLE_BYTES, 0);
  return lastStampIn(new Decoder(encoding).decode((await sampleAt(file, offset)).subarray(offset % 2)), clock);
}
