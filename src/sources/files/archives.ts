import { stat } from "node:fs/promises";
import { pipeline } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { createGunzip, createGzip, createInflateRaw } from "node:zlib";
import { CHUNK_BYTES, type Content, gunzipped, inMemory, openInPlace, readBytes, through } from "./content.js";
import { Decoder } from "./encoding.js";

/** One entry of an archive, as its header describes it. */
export interface Member {
  path: string;
  /** Its size once unpacked. */
  bytes: number;
  /** Call it before taking the next member. It throws for one that cannot be served. */
  open(): Promise<(Content & { bytesInMemory?: number }) | { linksTo: string }>;
}

const MAX_LINK_BYTES = 4_096;
const ZIP = { stored: 0, hasUtf8Name: 0x800, fileType: 0o170000, link: 0o120000 };
const TAR_HEADER_BYTES = 512;

const rangeOf = (realPath: string, offset: number, bytes: number): Content => ({
  bytes,
  async *read(start = 0, chunkBytes?: number) {
    let left = bytes - start;
    for await (const chunk of readBytes(realPath, offset + start, offset + bytes, chunkBytes)) {
      left -= chunk.length;
      yield chunk;
    }
    if (left > 0) throw new Error("its bundle is cut off");
  },
});

/** Lists a zip file from its directory, and unpacks nothing. Names that are not marked as UTF-8 are read in `encoding`. */
export async function* zipMembers(realPath: string, encoding = "utf-8"): AsyncGenerator<Member> {
  const { fromFdPromise } = await import("yauzl");
  const { file } = await openInPlace(realPath);
  try {
    const zip = await fromFdPromise(file.fd, { decodeStrings: false });
    for await (const entry of zip.eachEntry()) {
      const { uncompressedSize: bytes, compressedSize, generalPurposeBitFlag: flags } = entry;
      const path = new Decoder(flags & ZIP.hasUtf8Name ? "utf-8" : encoding)
        .decode(entry.fileNameRaw)
        .replaceAll("\\", "/");
      if (path.endsWith("/")) continue;
      async function open() {
        if (entry.isEncrypted()) throw new Error("it is encrypted. Unpack the bundle, and give its folder");
        if (!entry.canDecodeFileData())
          throw new Error("it is not compressed with Deflate. Unpack the bundle, and give its folder");
        const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
        const stored = rangeOf(realPath, fileDataStart, compressedSize);
        const content = entry.compressionMethod === ZIP.stored ? stored : inflated(stored, bytes);
        const isLink =
          ((entry.externalFileAttributes >>> 16) & ZIP.fileType) === ZIP.link && content.bytes <= MAX_LINK_BYTES;
        return isLink ? { linksTo: await text(content.read() as AsyncIterable<Uint8Array>) } : content;
      }
      yield { path, bytes, open };
    }
  } finally {
    await file.close();
  }
}

/** The limits go by the size that an entry states, so it is held to that. */
function inflated(stored: Content, bytes: number): Content {
  async function* read(_?: number, chunkSize = CHUNK_BYTES) {
    let left = bytes;
    for await (const chunk of through(stored.read(0, chunkSize), createInflateRaw({ chunkSize }))) {
      left -= chunk.length;
      if (left < 0) throw new Error("it is damaged: it is larger than its bundle says");
      yield chunk;
    }
  }
  return { bytes, isPacked: true, read };
}

/**
 * Lists a tar file in one pass. A compressed one has no way to an entry but through all before it, so each entry that
 * is opened is compressed again by itself, and kept in memory.
 */
export async function* tarMembers(realPath: string, isGzip: boolean): AsyncGenerator<Member> {
  const { extract } = await import("tar-stream");
  const entries = extract();
  const bytes = isGzip ? through(readBytes(realPath), createGunzip({ chunkSize: CHUNK_BYTES })) : readBytes(realPath);
  pipeline(bytes, entries as unknown as NodeJS.WritableStream, () => {});
  let end = 0;
  for await (const entry of entries) {
    const { name: path, size, type, linkname } = entry.header;
    end = entry.offset + TAR_HEADER_BYTES + size;
    async function open() {
      // A hard link names its target from the top of the archive.
      if (type === "link") return { linksTo: "../".repeat(path.split("/").length) + linkname };
      if (type === "symlink") return { linksTo: linkname };
      if (type !== "file" && type !== "contiguous-file") throw new Error("it is not a regular file");
      if (!isGzip) return rangeOf(realPath, entry.offset + TAR_HEADER_BYTES, size);
      const packed = await buffer(through(entry as AsyncIterable<Uint8Array>, createGzip({ level: 1 })));
      return { bytes: size, isPacked: true, read: gunzipped(inMemory(packed)).read, bytesInMemory: packed.length };
    }
    if (type !== "directory") yield { path, bytes: size, open };
    entry.resume();
  }
  // A whole tar file ends in empty blocks. Gzip has a check of its own.
  if (!isGzip && (await stat(realPath)).size < end + TAR_HEADER_BYTES) throw new Error("it is cut off");
}
