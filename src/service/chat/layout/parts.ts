import { stripControls, truncate } from "../../../evidence/text.js";
import type { Click } from "../chat.js";

/** A message in the few forms that every platform has. All its texts are plain, and none is empty. */
export interface Layout {
  title?: string;
  tone: "alarm" | "caution" | "calm" | "neutral";
  /** For notifications. */
  preview: string;
  lines: Line[];
  buttons: Button[];
  form?: Form | undefined;
  link?: string | undefined;
}

export type Line =
  | { style: "heading" | "text" | "aside" | "quote" | "call"; text: string }
  /** A decision, and who made it. */
  | { style: "verdict"; text: string; by: string };

export interface Button {
  label: string;
  style?: "primary" | "danger";
  click: Click;
}

/** Fields whose texts come back with a click on `submit`. */
export interface Form {
  fields: { name: string; label: string; value: string }[];
  submit: Button;
}

/** Feishu's fields take no more. */
export const FIELD_CHARS = 1_000;

/** How many of each list are shown, and in how many characters. */
export interface Detail {
  suspects: number;
  quotes: number;
  /** Blind spots and actions. */
  facts: number;
  /** Next steps, and what was ruled out. */
  advice: number;
  chars: number;
  callChars: number;
}

export const TITLE_CHARS = 120;
export const NAME_CHARS = 80;

export const spellMinute = (at: number) => `${new Date(at).toISOString().slice(0, 16).replace("T", " ")} UTC`;

export const paragraphs = (text: string, most: number) =>
  truncate(
    stripControls(text)
      .toWellFormed()
      .replace(/\n{3,}/g, "\n\n")
      .trim(),
    most,
  );

/** With no line break, a text cannot pass for a line of ours, such as a verified quote. */
export const oneLine = (text: string, most: number) =>
  truncate(stripControls(text).toWellFormed().replace(/\s+/g, " ").trim(), most);
