// Node's own compile cache begins with version 22, and holds only what is compiled on loading. This one also holds the
// functions that a run has called.
import { createRequire } from "node:module";
import { dirname, isAbsolute, join, parse } from "node:path";
import { Script } from "node:vm";

// An `import` of these would also load all that they export lazily, such as the streams.
const fs = process.getBuiltinModule("node:fs");
const { homedir } = process.getBuiltinModule("node:os");
const { crc32 } = process.getBuiltinModule("node:zlib");

const CHECKSUM_BYTES = 4;

/** Where the compiled code of `command` is kept. Undefined if it is not to be kept. */
export function cacheFolder(command: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  if (env.NODE_DISABLE_COMPILE_CACHE || !/^\w+$/.test(command)) return undefined;
  try {
    const root = isAbsolute(env.XDG_CACHE_HOME ?? "") ? (env.XDG_CACHE_HOME as string) : join(homedir(), ".cache");
    return isAbsolute(root) ? join(root, "oncall", `node${parseInt(process.versions.node, 10)}`, command) : undefined;
  } catch {
    // A container's user often has no home.
    return undefined;
  }
}

/** Loads the CommonJS files of a bundle, with the code that an earlier run has left in `folder`. */
export function createLoader(folder: string | undefined) {
  const modules = new Map<string, { exports: unknown }>();
  const uncached: { script: Script; file: string; seed: number }[] = [];

  function compile(path: string): Script {
    const bytes = fs.readFileSync(path);
    const source = `(function (module, exports, require, __filename, __dirname) {${bytes}\n})`;
    if (!folder) return new Script(source, { filename: path });
    const [file, seed] = [join(folder, parse(path).name), crc32(bytes)];
    const cachedData = readCode(file, seed);
    const script = new Script(source, { filename: path, cachedData });
    if (!cachedData || script.cachedDataRejected) uncached.push({ script, file, seed });
    return script;
  }

  function load(path: string): unknown {
    let module = modules.get(path);
    if (!module) {
      module = { exports: {} };
      modules.set(path, module);
      const require = (id: string) => (id.startsWith("./") ? load(join(dirname(path), id)) : createRequire(path)(id));
      try {
        compile(path).runInThisContext()(module, module.exports, require, path, dirname(path));
      } catch (error) {
        // Otherwise the next use of a missing peer would get empty exports, and not the error that names the package.
        modules.delete(path);
        throw error;
      }
    }
    return module.exports;
  }

  /** Stores the code of the files that had none. */
  function save(): void {
    if (!folder || uncached.length === 0) return;
    try {
      // Under sudo, a ~/.cache made by root would lock the user's own programs out of it.
      if (process.geteuid?.() === 0 && ownerOf(folder) !== 0) return;
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
      for (const { script, file, seed } of uncached) writeCode(file, seed, script);
    } catch {
      // With a read-only home or a full disk, the next start is only slower.
    }
  }

  return { load, save };
}

/** The owner of `path`, or of the nearest folder above it that exists. */
const ownerOf = (path: string): number => fs.statSync(path, { throwIfNoEntry: false })?.uid ?? ownerOf(dirname(path));

/** V8 checks neither that code is whole nor which source it is of, so a checksum over both stands before it. */
function readCode(file: string, seed: number): Buffer | undefined {
  try {
    // Under sudo, the home may be that of another user, whose code must not run.
    if (fs.statSync(file).uid !== (process.geteuid?.() ?? 0)) return undefined;
    const stored = fs.readFileSync(file);
    const code = stored.subarray(CHECKSUM_BYTES);
    return stored.readUInt32LE() === crc32(code, seed) ? code : undefined;
  } catch {
    return undefined;
  }
}

/** It needs no lock: a file that is half written, or written by two processes at once, fails its checksum. */
function writeCode(file: string, seed: number, script: Script): void {
  const descriptor = fs.openSync(file, "w", 0o600);
  try {
    const code = script.createCachedData();
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32LE(crc32(code, seed));
    fs.writevSync(descriptor, [checksum, code]);
  } finally {
    fs.closeSync(descriptor);
  }
}
