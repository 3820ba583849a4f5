import type { types } from "@slack/bolt";
import { truncate } from "../../../evidence/text.js";
import { defang } from "../defang.js";
import { FIELD_CHARS, type Layout, type Line } from "../layout/parts.js";

/** Slack refuses about 13,000 characters of blocks, and does not say how it counts them. */
const MAX_BYTES = 12_000;
const HEADER_CHARS = 150;

/** The id of the button that sends a form. */
export const SUBMIT = "submit";

export interface Content {
  text: string;
  blocks: types.KnownBlock[];
}

/**
 * The layout as blocks, unless it is too large. Slack parses nothing in rich text, so what a log says needs no escaping
 * and can be copied as it is. Only one of `approvers` is ever shown as a person.
 */
export function renderBlocks(
  { title, preview, lines, buttons, form, link }: Layout,
  approvers: readonly string[],
): Content | undefined {
  const elements = lines.map((line) => renderLine(line, approvers));
  if (link) elements.push(section({ type: "link", url: link, text: "Open in the console" }));
  const blocks: types.KnownBlock[] = [{ type: "rich_text", elements }];
  if (title) blocks.unshift({ type: "header", text: plain(truncate(defang(title), HEADER_CHARS)) });
  for (const { name, label, value } of form?.fields ?? []) {
    const element = { action_id: name, max_length: FIELD_CHARS, initial_value: value || undefined };
    blocks.push({
      type: "input",
      optional: true,
      label: plain(label),
      element: { type: "plain_text_input", ...element },
    });
  }
  const controls = form ? [form.submit, ...buttons] : buttons;
  if (controls.length > 0) {
    blocks.push({
      type: "actions",
      elements: controls.map(({ label, style, click }) => ({
        type: "button",
        action_id: click === form?.submit.click ? SUBMIT : label.toLowerCase(),
        text: plain(label),
        style,
        value: JSON.stringify(click),
      })),
    });
  }
  const text = defang(preview).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return Buffer.byteLength(JSON.stringify(blocks)) <= MAX_BYTES ? { text, blocks } : undefined;
}

function renderLine(line: Line, approvers: readonly string[]): types.RichTextBlockElement {
  const text = { type: "text", text: line.text } as const;
  switch (line.style) {
    case "text":
      return section(text);
    case "heading":
      return section({ ...text, style: { bold: true } });
    case "aside":
      return section({ ...text, style: { italic: true } });
    case "quote":
    case "call":
      return { type: "rich_text_preformatted", elements: [text] };
    case "verdict":
      return section(
        text,
        approvers.includes(line.by) ? { type: "user", user_id: line.by } : { type: "text", text: line.by },
      );
  }
}

const section = (...elements: types.RichTextElement[]): types.RichTextSection => ({
  type: "rich_text_section",
  elements,
});

const plain = (text: string) => ({ type: "plain_text", text, emoji: false }) as const;
