import { useMemo } from "preact/hooks";
import { type Piece, readMarkdown } from "../state/markdown.js";

const TAGS = { title: "h3", heading: "h4", quote: "blockquote", paragraph: "p" } as const;

const Pieces = ({ pieces }: { pieces: Piece[] }) =>
  pieces.map(({ style: Tag, text }, index) => (Tag === "plain" ? text : <Tag key={index}>{text}</Tag>));

export function Markdown({ text }: { text: string }) {
  const blocks = useMemo(() => readMarkdown(text), [text]);
  return (
    <div class="stack markdown">
      {blocks.map((block, index) => {
        if (block.type === "list") {
          return (
            <ul key={index}>
              {block.items.map(({ isNested, pieces }, at) => (
                <li key={at} class={isNested ? "nested" : undefined}>
                  <Pieces pieces={pieces} />
                </li>
              ))}
            </ul>
          );
        }
        const Tag = TAGS[block.type];
        return (
          <Tag key={index}>
            <Pieces pieces={block.pieces} />
          </Tag>
        );
      })}
    </div>
  );
}
