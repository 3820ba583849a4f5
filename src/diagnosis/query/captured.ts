import { Scalar, visit } from "yaml";
import { type Document, openDocument } from "../../analysis/document.js";
import { readDescriptions } from "../../analysis/readers/kubernetes/describe.js";
import { isManifest, MAX_MANIFEST_CHARS } from "../../analysis/readers/kubernetes/manifests.js";
import { type Field, parseOutline } from "../../analysis/readers/kubernetes/outline.js";
import { splitPaste } from "../../analysis/readers/paste/sections.js";
import { parseYaml } from "../../analysis/readers/yaml.js";
import { MASK } from "../../evidence/credentials.js";
import { parseJson } from "../../util/json.js";

/** A Kubernetes object with every field that its capture has. The readers keep only those that the checks need. */
export interface Captured {
  kind: string;
  namespace: string | undefined;
  name: string;
  whole: object;
}

/** A paste or a dump holds the outputs of several commands. */
export function outputsIn(document: Document): Document[] {
  const sections = splitPaste(document.lines)?.filter(({ form }) => form !== "prose") ?? [];
  if (sections.length === 0) return [document];
  return sections.map(({ lines }) => openDocument({ evidenceId: "", name: document.name, text: lines.join("\n") }));
}

export function manifestsIn(document: Document): Captured[] {
  if (!isManifest(document) || document.text.length > MAX_MANIFEST_CHARS) return [];
  const json = parseJson(document.text);
  return (json ? [json] : yamlIn(document)).flatMap((root) => {
    const { kind: listKind, items } = Object(root);
    return (Array.isArray(items) ? items : [root]).flatMap((whole) => {
      // The items of a typed list, such as PodList, have no kind of their own.
      const { kind = String(listKind).replace(/List$/, ""), metadata } = Object(whole);
      const { name, namespace } = Object(metadata);
      return name ? { kind: String(kind).toLowerCase(), namespace, name: String(name), whole } : [];
    });
  });
}

function yamlIn({ text, lines }: Document): unknown[] {
  // An MCP server's YAML may be followed by the same object as one line of JSON.
  const yaml = lines.at(-1)?.startsWith('{"') ? lines.slice(0, -1).join("\n") : text;
  return (parseYaml(yaml, {}) ?? []).flatMap((root) => {
    // YAML takes a masked value for an alias.
    visit(root, { Alias: (_, { source }) => (`*${source}`.startsWith(MASK) ? new Scalar(MASK) : undefined) });
    try {
      return [root.toJS()];
    } catch {
      // Its aliases are broken or without end. The object still has its row, with no manifest.
      return [];
    }
  });
}

export function descriptionsIn(document: Document): Captured[] {
  const objects = readDescriptions(document)?.objects ?? [];
  const outlines = new Map(objects.length > 0 ? parseOutline(document.lines).map((one) => [one.line, one]) : []);
  return objects.map(({ kind, namespace, name, quote }) => {
    return { kind, namespace, name, whole: toObject(outlines.get(quote.line)?.children ?? []) };
  });
}

/** A field with a value and with lines below it, such as `State`, has that value under "value". */
function toObject(fields: readonly Field[]): object {
  return Object.fromEntries(
    fields.map(({ key, value, children }) => {
      const below = children.length > 0 && { ...(key && value && { value }), ...toObject(children) };
      return [key || value, below || (key ? value : "")];
    }),
  );
}
