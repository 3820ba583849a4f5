import type { TextFile } from "./content.js";

/** Measuring unpacks at most this many times `maxBytes` in all, which takes a second or two. */
const EFFORT = 8;

/**
 * The size of each file's text. A .gz file is unpacked and counted, because the size that it states covers only its
 * last part and can be false. One that is over `maxBytes`, or comes after the effort is spent, is given a size past that.
 */
export async function unpackedSizes(files: readonly TextFile[], maxBytes: number): Promise<number[]> {
  const sizes: number[] = [];
  let effortLeft = EFFORT * maxBytes;
  for (const file of files) {
    let { bytes } = file;
    if (file.isGzip) {
      bytes = effortLeft > 0 ? await countBytes(file, maxBytes) : maxBytes + 1;
      effortLeft -= bytes;
    }
    sizes.push(bytes);
  }
  return sizes;
}

async function countBytes(file: TextFile, maxBytes: number): Promise<number> {
  let bytes = 0;
  try {
    for await (const chunk of file.read()) {
      bytes += chunk.length;
      if (bytes > maxBytes) break;
    }
  } catch {
    // The read that follows meets the same fault, and reports it.
  }
  return bytes;
}
