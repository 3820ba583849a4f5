import { redact } from "../evidence/redact.js";
import { stripControls } from "../evidence/text.js";

/** Controls go first, or a colour code could hide a credential from the masking. */
export const maskText = (text: string): string => redact(stripControls(text));

/** A copy of JSON data without credentials and terminal escapes. A value under a key such as `password` is masked too. */
export function maskData<Data extends object>(data: Data): Data {
  const plain = JSON.stringify(data, (_key, value) => (typeof value === "string" ? stripControls(value) : value));
  return JSON.parse(stripControls(redact(plain)));
}
