import { stat } from "node:fs/promises";
import { posix } from "node:path";
import { tarMembers, zipMembers } from "./archives.js";
import { type Content, explainReadError, gunzipped, whyNotText } from "./content.js";

/** These limits hold for all bundles together. */
const LIMITS = { entries: 10_000, bytes: 2 ** 30, bytesInMemory: 2 ** 27 };
const PAST_LIMITS = "past the 10,000 entries, 1 GiB unpacked, or 128 MiB of .tar.gz that are read of bundles";
const UNPACK = "Unpack the bundle, and give its folder";

type Room = typeof LIMITS;

export const isBundle = (path: string) => /\.(?:zip|tar|tgz|tar\.gz)$/i.test(path);

/** What version control and file managers leave beside the files. It is not listed, and is no blind spot. */
export const isClutter = (name: string) => /^(?:\.git|__MACOSX|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini)$/.test(name);

export interface Bundle {
  /** Each `path` is relative, and has no `..` in it. */
  entries: { path: string; content?: Content; fault?: string | undefined }[];
  /** The links that stay inside. */
  links: { path: string; target: string }[];
  /** Why it could not be read to its end. */
  fault?: string;
}

interface Given {
  name: string;
  realPath: string;
  encoding?: string | undefined;
}

/** Returns a function that lists bundles. It reads each again only when it has changed, and forgets those that are gone. */
export function createBundleLister() {
  let known = new Map<string, { bundle: Bundle; used: Room }>();
  let queue: Promise<unknown> = Promise.resolve();

  async function listAll(bundles: readonly Given[]): Promise<Map<string, Bundle>> {
    const kept: typeof known = new Map();
    const listed = new Map<string, Bundle>();
    const room = { ...LIMITS };
    for (const given of bundles) {
      const stats = await stat(given.realPath).catch(() => undefined);
      const version = [given.realPath, stats?.ino, stats?.size, stats?.ctimeMs, ...Object.values(room)].join();
      const { bundle, used } = known.get(version) ?? (await list(given, room));
      kept.set(version, { bundle, used });
      listed.set(given.realPath, bundle);
      for (const key of Object.keys(room) as (keyof Room)[]) room[key] -= used[key];
    }
    known = kept;
    return listed;
  }

  // Calls that overlap take turns, so that they share one pass.
  return (bundles: readonly Given[]) => {
    const listing = queue.then(() => listAll(bundles));
    queue = listing.catch(() => {});
    return listing;
  };
}

export type BundleLister = ReturnType<typeof createBundleLister>;

async function list({ name, realPath, encoding }: Given, room: Room): Promise<{ bundle: Bundle; used: Room }> {
  const bundle: Bundle = { entries: [], links: [] };
  const used = { entries: 0, bytes: 0, bytesInMemory: 0 };
  const isZip = /\.zip$/i.test(name);
  try {
    for await (const member of isZip ? zipMembers(realPath, encoding) : tarMembers(realPath, /gz$/i.test(name))) {
      const path = resolveInside("/", member.path);
      const isSkipped = path.split("/").some(isClutter);
      // A tar file is read through an entry to reach the next.
      if (isSkipped && isZip) continue;
      const fits = used.bytes + member.bytes <= room.bytes;
      if (
        (!isSkipped && ++used.entries > room.entries) ||
        used.bytesInMemory > room.bytesInMemory ||
        (!fits && !isZip)
      ) {
        bundle.fault = `the rest of it is ${PAST_LIMITS}. ${UNPACK}`;
        break;
      }
      if (fits) used.bytes += member.bytes;
      if (isSkipped) continue;
      try {
        if (!fits) throw new Error(`it is ${PAST_LIMITS}. ${UNPACK}`);
        if (isBundle(path)) throw new Error(`it is a bundle in a bundle. ${UNPACK}`);
        const opened = await member.open();
        if ("linksTo" in opened)
          bundle.links.push({ path, target: resolveInside(`/${posix.dirname(path)}`, opened.linksTo) });
        else {
          const content = /\.gz$/i.test(path) ? gunzipped(opened) : opened;
          const fault = await whyNotText({ ...content, name: path, encoding });
          bundle.entries.push(fault ? { path, fault } : { path, content });
          if (!fault) used.bytesInMemory += opened.bytesInMemory ?? 0;
        }
      } catch (error) {
        bundle.entries.push({ path, fault: explainReadError(error) });
      }
    }
  } catch (error) {
    const what = bundle.entries.length > 0 ? "the rest of it" : "it";
    bundle.fault = `${what} cannot be read as a ${isZip ? "zip" : "tar"} file: ${explainReadError(error).replace(/\.$/, "")}`;
  }
  if (bundle.entries.length === 0) bundle.fault ??= "it holds no file";
  return { bundle: withoutStrayLinks(bundle), used };
}

/** `path` as seen from `folder`, relative to the top of the bundle, which it cannot leave. */
const resolveInside = (folder: string, path: string) => posix.resolve(folder, path).slice(1);

/** A link whose target was not packed stands for a file that is missing. */
function withoutStrayLinks({ entries, links, ...rest }: Bundle): Bundle {
  const places = new Set<string>();
  for (const { path } of [...entries, ...links]) {
    for (let place = path; !places.has(place); place = resolveInside(`/${place}`, "..")) places.add(place);
  }
  const strays = links.filter(({ target }) => !places.has(target));
  return {
    ...rest,
    entries: [...entries, ...strays.map(({ path }) => ({ path, fault: "it is a link that leads out of its bundle" }))],
    links: links.filter(({ target }) => places.has(target)),
  };
}
