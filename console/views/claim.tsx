import type { ComponentChildren } from "preact";
import type { Block } from "../../src/diagnosis/report/answer-blocks.js";
import type { AnswerOutline, ClaimOutline, QuoteOutline } from "../../src/diagnosis/report/outline.js";
import type { Change } from "../../src/diagnosis/report/report.js";
import { parseIsoTime } from "../../src/evidence/clock.js";
import { countOf } from "../../src/evidence/text.js";
import { linesOfDiff } from "../state/cause.js";
import { capitalize, spellTime } from "../state/format.js";
import { hashOf, type Route } from "../state/route.js";
import { Badge, Icon } from "./parts.js";

export function AnswerView({ answer: { blocks, warning, quotes }, route }: { answer: AnswerOutline; route: Route }) {
  return (
    <div class="stack answer-text">
      {warning && <Badge tone="bad">{capitalize(warning)}</Badge>}
      {blocks.map((block, index) => (
        <BlockView key={index} block={block} />
      ))}
      {quotes.map((quote, index) => (
        <QuoteView key={index} quote={quote} route={route} />
      ))}
    </div>
  );
}

function BlockView({ block }: { block: Block }) {
  if (block.type === "code") return <pre>{block.lines.join("\n")}</pre>;
  if (block.type !== "table") return <p>{block.type === "item" ? `• ${block.text}` : block.text}</p>;
  return (
    <table>
      <thead>
        <tr>
          {block.head.map((cell, at) => (
            <th key={at}>{cell}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {block.rows.map((row, index) => (
          <tr key={index}>
            {row.map((cell, at) => (
              <td key={at}>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface ClaimProps {
  claim: ClaimOutline;
  route: Route;
  /** How many of its verified quotes are unfolded. A quote that is not verified is never folded. */
  leading: number;
  /** Shown above the quotes. */
  children?: ComponentChildren;
}

export function ClaimView({ claim, route, leading, children }: ClaimProps) {
  const folded = claim.quotes.filter(({ verified }) => verified).slice(leading);
  const list = (quotes: QuoteOutline[]) =>
    quotes.map((quote, index) => <QuoteView key={index} quote={quote} route={route} />);
  return (
    <div class="claim">
      <h3>
        {claim.name} {claim.warning && <Badge tone="bad">{capitalize(claim.warning)}</Badge>}
      </h3>
      {claim.details.map((detail, index) => (
        <p key={index}>{detail}</p>
      ))}
      {children}
      {list(claim.quotes.filter((quote) => !folded.includes(quote)))}
      {folded.length > 0 && (
        <details>
          <summary>{countOf(folded.length, leading > 0 ? "more quote" : "quote")}</summary>
          <div class="stack folded">{list(folded)}</div>
        </details>
      )}
    </div>
  );
}

export function QuoteView({ quote, route }: { quote: QuoteOutline; route: Route }) {
  const { evidenceId, source, line, text, verified, remarks } = quote;
  return verified ? (
    <a class="quote" href={hashOf({ ...route, place: { evidenceId, source, line } })}>
      <span class="origin">
        <Icon name="check" />
        <span class="hidden">Verified in </span>
        <span class="source">{source}</span>
        <span>{[...(line ? [`line ${line}`] : []), ...remarks].join(", ")}</span>
      </span>
      <code class="clamped">{text}</code>
    </a>
  ) : (
    <div class="quote bad">
      <strong class="origin">
        <Icon name="warning" /> {capitalize(remarks.join(", "))}.{!quote.ofAlert && " The model may have made it up."}
      </strong>
      <code>{text}</code>
    </div>
  );
}

interface ChangeProps extends Pick<ClaimProps, "claim" | "route"> {
  change: Change | undefined;
  isFolded: boolean;
}

/** A change is a claim with its time for a name, and with its diff. */
export function ChangeView({ claim, change, isFolded, route }: ChangeProps) {
  const at = parseIsoTime(change?.at);
  const diff = change?.diff && (
    <pre class="diff">
      {linesOfDiff(change.diff).map(({ text, kind }, index) => (
        <span key={index} class={kind}>
          {text}
        </span>
      ))}
    </pre>
  );
  return (
    <ClaimView claim={at === undefined ? claim : { ...claim, name: spellTime(at) }} route={route} leading={0}>
      {diff && isFolded ? (
        <details>
          <summary>Diff</summary>
          {diff}
        </details>
      ) : (
        diff
      )}
    </ClaimView>
  );
}
