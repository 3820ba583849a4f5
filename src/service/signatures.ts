import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { CodeBugError, messageOf } from "../util/errors.js";

const MAX_SKEW_SECONDS = 300;

const sha256 = (text: string) => createHash("sha256").update(text).digest();

/** Compares in a time that tells nothing of the secret, not even its length. */
export const isSameSecret = (given: string, expected: string): boolean =>
  timingSafeEqual(sha256(given), sha256(expected));

/** HMAC-SHA256 of the parts, joined, in hexadecimal. */
export function hmacOf(secret: string, ...parts: (string | Uint8Array)[]): string {
  return parts.reduce((hmac, part) => hmac.update(part), createHmac("sha256", secret)).digest("hex");
}

/** Whether a signed time, in Unix seconds, is within five minutes of `now`. An older request may be a replay. */
export const isRecent = (seconds: string, now: number): boolean =>
  Math.abs(Number(seconds) - now / 1000) <= MAX_SKEW_SECONDS;

/** A short, stable name for JSON data of any size. */
export const fingerprint = (...parts: unknown[]): string => sha256(JSON.stringify(parts)).toString("hex").slice(0, 32);

/**
 * For the secrets that check a sender. `read` runs now, so that a missing one stops the start. A later failure is the
 * service's own: its reason is logged and not shown to the sender, who is told to try again.
 */
export function atEachUse<Value>(read: () => Value): () => Value {
  read();
  return () => {
    try {
      return read();
    } catch (error) {
      throw new CodeBugError(messageOf(error));
    }
  };
}
