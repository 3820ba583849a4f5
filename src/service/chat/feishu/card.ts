import { defang, defangJson } from "../defang.js";
import { type Button, FIELD_CHARS, type Form, type Layout, type Line } from "../layout/parts.js";

/** A card may take this much of the 30 KB that a request may have. */
const MAX_BYTES = 28_000;

const COLOURS = { alarm: "red", caution: "orange", calm: "green", neutral: "grey" } as const;
const ASIDE = { text_size: "notation", text_color: "grey" };
const STYLES = { heading: { text_size: "heading" }, text: {}, aside: ASIDE, quote: ASIDE, call: {} };

interface Setting {
  /** Only a user in this list is ever shown as a person. */
  approvers: readonly string[];
  /** A click does not say which thread its card is in, so the buttons do. */
  thread: string | undefined;
}

/** The layout as the JSON of a card, unless it is too large. Outside text is never in Markdown. */
export function renderCard(
  { title, tone, preview, lines, buttons, form, link }: Layout,
  { approvers, thread }: Setting,
): string | undefined {
  const controls = buttons.map((button) => renderButton(button, thread));
  const opener = link && {
    tag: "button",
    text: plain("Open in the console"),
    behaviors: [{ type: "open_url", default_url: link }],
  };
  const columns = [...controls, ...(opener ? [opener] : [])].map((control) => ({
    tag: "column",
    width: "auto",
    elements: [control],
  }));
  const card = JSON.stringify({
    schema: "2.0",
    config: { update_multi: true, enable_forward: buttons.length === 0, summary: { content: defang(preview) } },
    header: title && { title: plain(defang(title)), template: COLOURS[tone] },
    body: {
      elements: [
        ...lines.map((line) => renderLine(line, approvers)),
        ...(form ? [renderForm(form, thread)] : []),
        ...(columns.length > 0 ? [{ tag: "column_set", flex_mode: "flow", columns }] : []),
      ],
    },
  });
  // The card travels as a string inside JSON, so it is escaped twice.
  return Buffer.byteLength(JSON.stringify(card)) <= MAX_BYTES ? card : undefined;
}

function renderLine(line: Line, approvers: readonly string[]): object {
  if (line.style !== "verdict") {
    const content = line.style === "call" ? defangJson(line.text) : defang(line.text);
    return { tag: "div", text: { ...plain(content), ...STYLES[line.style] } };
  }
  if (approvers.includes(line.by)) return { tag: "markdown", content: `${line.text}<at id=${line.by}></at>` };
  return { tag: "div", text: plain(defang(line.text + line.by)) };
}

const renderButton = ({ label, style, click }: Button, thread: string | undefined) => ({
  tag: "button",
  text: plain(label),
  type: style ?? "default",
  behaviors: [{ type: "callback", value: { ...click, thread } }],
});

const renderForm = ({ fields, submit }: Form, thread: string | undefined) => ({
  tag: "form",
  name: "form",
  elements: [
    ...fields.map(({ name, label, value }) => ({
      tag: "input",
      name,
      label: plain(label),
      default_value: value,
      max_length: FIELD_CHARS,
      width: "fill",
    })),
    { ...renderButton(submit, thread), name: "submit", form_action_type: "submit" },
  ],
});

const plain = (content: string) => ({ tag: "plain_text", content });
