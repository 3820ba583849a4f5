import { randomUUID } from "node:crypto";

/** Node joins a UUID from twenty pieces, and V8 keeps them all, at ten times the size, until something reads it whole. */
export const newId = (): string => randomUUID().toLowerCase();
