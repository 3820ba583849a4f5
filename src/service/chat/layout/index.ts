import { redact } from "../../../evidence/redact.js";
import { type ChatMessage, ContentRefusedError } from "../chat.js";
import { layOutApproval, layOutWrite } from "./calls.js";
import { type Detail, type Layout, oneLine, paragraphs, TITLE_CHARS } from "./parts.js";
import { layOutHandover, layOutRecovery, layOutReport } from "./reports.js";

const DETAILS: readonly Detail[] = [
  { suspects: 5, quotes: 3, facts: 8, advice: 5, chars: 600, callChars: 3_000 },
  { suspects: 5, quotes: 2, facts: 6, advice: 3, chars: 300, callChars: 3_000 },
  { suspects: 3, quotes: 1, facts: 4, advice: 2, chars: 200, callChars: 1_000 },
  { suspects: 3, quotes: 1, facts: 3, advice: 0, chars: 100, callChars: 500 },
  { suspects: 3, quotes: 0, facts: 2, advice: 0, chars: 60, callChars: 200 },
];

const LINK_CHARS = 1_000;

/** The message from its fullest form to its shortest, which fits every platform whatever the texts hold. */
export function layoutsOf(message: ChatMessage): Layout[] {
  const link = message.link && message.link.length <= LINK_CHARS ? message.link : undefined;
  return DETAILS.map((detail) => {
    const layout = layOut(message, detail);
    return { ...layout, lines: layout.lines.filter(({ text }) => text !== ""), link };
  });
}

function layOut(message: ChatMessage, detail: Detail): Layout {
  if (message.type === "report") return layOutReport(message, detail);
  if (message.type === "approval") return layOutApproval(message, detail);
  if (message.type === "write") return layOutWrite(message, detail);
  if (message.type === "recovery") return layOutRecovery(message, detail);
  if (message.type === "handover") return layOutHandover(message, detail);
  const text = paragraphs(redact(message.text), detail.chars * 5) || "(empty)";
  return { tone: "neutral", preview: oneLine(text, TITLE_CHARS), lines: [{ style: "text", text }], buttons: [] };
}

/**
 * Sends the fullest form of `message` that `render` accepts. Platforms have limits that they do not publish, so a form
 * that is refused all the same gives way to the shortest.
 */
export async function sendFitted<Content, Result>(
  message: ChatMessage,
  render: (layout: Layout) => Content | undefined,
  send: (content: Content) => Promise<Result>,
): Promise<Result> {
  const forms = layoutsOf(message).flatMap((layout) => render(layout) ?? []);
  const [fullest, shortest] = [forms[0], forms.at(-1)];
  if (!fullest || !shortest) throw new ContentRefusedError(`No form of this ${message.type} fits in a chat message.`);
  try {
    return await send(fullest);
  } catch (error) {
    if (error instanceof ContentRefusedError) return send(shortest);
    throw error;
  }
}
