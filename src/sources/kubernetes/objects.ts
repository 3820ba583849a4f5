import { stringify } from "yaml";
import { z } from "zod";
import { MASK } from "../../evidence/credentials.js";
import { redact } from "../../evidence/redact.js";
import { countOf, splitLines, truncate } from "../../evidence/text.js";
import { UserFixableError } from "../../util/errors.js";
import type { Output } from "../source.js";
import type { Kubectl, Reply } from "./kubectl.js";
import { nothingIn, outputOf, withNamespace } from "./output.js";

const MAX_ROWS = 3_000;
const MAX_YAML_CHARS = 1_000_000;
/** The longest value when several objects are shown. A config map may hold a whole dashboard. */
const MAX_VALUE_CHARS = 4_000;
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const fields = z.record(z.string(), z.unknown());
const Manifest = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({
    name: z.string().optional(),
    creationTimestamp: z.string().nullish(),
    annotations: z.record(z.string(), z.string()).optional(),
    ownerReferences: z.array(z.looseObject({ kind: z.string(), name: z.string() })).optional(),
    managedFields: z.array(z.object({ time: z.string().optional(), subresource: z.string().optional() })).optional(),
  }),
});
const OneOrMany = z.union([z.object({ items: z.array(Manifest) }).transform(({ items }) => items), Manifest]);

export type Manifest = z.output<typeof Manifest>;

interface Query {
  kind: string;
  names?: string[] | undefined;
  namespace?: string | undefined;
  selector?: string | undefined;
}

/** As `kubectl get -o wide` prints them, a table a kind. */
export async function listObjects(kubectl: Kubectl, query: Query, signal: AbortSignal): Promise<Output> {
  const flags = { output: "wide", "show-labels": true, "show-kind": true };
  const { output, namespace, problem } = await get(kubectl, query, flags, signal);
  const tables = output
    .split("\n\n")
    .map(splitLines)
    .filter((lines) => lines.length > 0);
  const shown = tables.map((lines) => {
    const kept = lines.slice(0, MAX_ROWS + 1);
    return (CLUSTER_WIDE.test(lines[1] ?? "") ? kept : withNamespace(kept, namespace)).join("\n");
  });
  const isCut = tables.some((lines) => lines.length > MAX_ROWS + 1);
  const cut = isCut ? `Only the first ${countOf(MAX_ROWS, "object")} of a kind were read. Use a selector.` : "";
  return outputOf(shown.join("\n\n") || nothingIn(namespace), [problem, cut], "first");
}

/** The rows of the common kinds that belong to no namespace. */
const CLUSTER_WIDE = /^(?:node|namespace|persistentvolume|storageclass|cluster\w+|customresourcedefinition)[./]/;

export async function showObjects(kubectl: Kubectl, query: Query, signal: AbortSignal): Promise<Output> {
  const reply = await get(kubectl, query, { output: "json" }, signal);
  return formatManifests(manifestsIn(reply), reply);
}

function get(kubectl: Kubectl, query: Query, flags: Record<string, string | boolean>, signal: AbortSignal) {
  const { kind, names = [], namespace, selector } = query;
  return kubectl({ verb: "get", namespace, flags: { ...flags, selector }, operands: [kind, ...names] }, signal);
}

/** kubectl prints an empty list also when it has failed. */
export function manifestsIn({ output, problem }: Reply): Manifest[] {
  const manifests = [OneOrMany.parse(JSON.parse(output))].flat();
  if (problem && manifests.length === 0) throw new UserFixableError(problem);
  return manifests;
}

export function formatManifests(manifests: readonly Manifest[], { namespace, problem }: Reply): Output {
  const maxChars = manifests.length > 1 ? MAX_VALUE_CHARS : MAX_YAML_CHARS;
  const clip = (_: unknown, value: unknown) =>
    typeof value === "string" && value.length > maxChars ? truncate(redact(value), maxChars) : value;
  const documents: string[] = [];
  let size = 0;
  for (const manifest of manifests) {
    if (size > MAX_YAML_CHARS) break;
    const document = stringify(trim(manifest), clip, { lineWidth: 0, indentSeq: false });
    documents.push(document);
    size += document.length;
  }
  const isCut = documents.length < manifests.length;
  const cut = isCut
    ? `Only ${documents.length} of ${manifests.length} objects were read. Ask for the rest by name.`
    : "";
  return outputOf(documents.join("---\n").trimEnd() || nothingIn(namespace), [problem, cut], "last");
}

/** Leaves out bookkeeping, and all of a Secret but the names of its keys. */
function trim({ apiVersion, kind, metadata, ...body }: Manifest): object {
  const { uid, resourceVersion, annotations: { [LAST_APPLIED]: _, ...annotations } = {}, ...about } = metadata;
  if (kind === "Secret") {
    const keys = Object.keys(fields.catch({}).parse(body.data));
    // Tools keep copies of a Secret in annotations of their own, too.
    return {
      apiVersion,
      kind,
      metadata: about,
      type: body.type,
      data: Object.fromEntries(keys.map((key) => [key, MASK])),
    };
  }
  const status = kind === "Node" ? { ...fields.catch({}).parse(body.status), images: undefined } : body.status;
  const hasAnnotations = Object.keys(annotations).length > 0;
  const head = { apiVersion, kind, metadata: { ...about, ...(hasAnnotations && { annotations }) } };
  return { ...head, ...body, binaryData: undefined, status };
}
