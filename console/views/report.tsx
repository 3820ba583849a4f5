import type { ComponentChildren } from "preact";
import type { Block } from "../../src/diagnosis/report/answer-blocks.js";
import {
  type AnswerOutline,
  type ClaimOutline,
  type QuoteOutline,
  renderSections,
  type Sections,
} from "../../src/diagnosis/report/outline.js";
import { describeAction } from "../../src/diagnosis/report/wording.js";
import { countOf } from "../../src/evidence/text.js";
import { groupBy } from "../../src/util/collections.js";
import { capitalize, spellArguments } from "../state/format.js";
import type { ShownAction } from "../state/glance.js";
import type { Tone } from "../state/notices.js";
import { hashOf, type Route } from "../state/route.js";
import { Badge, Icon, Section } from "./parts.js";

interface Props {
  sections: Sections;
  /** The report's actions, with the one that is still running marked. */
  actions: readonly ShownAction[];
  route: Route;
  /** Shown below the suspects. */
  children: ComponentChildren;
}

const TONES: Record<ShownAction["status"], Tone> = {
  running: "busy",
  proposed: "warn",
  done: "good",
  denied: "plain",
  failed: "bad",
  unknown: "bad",
};

/** How many verified quotes of the first suspect are unfolded. A quote that is not verified is never folded. */
const LEADING_QUOTES = 3;

/** The suspects in one column, and all other sections in the second. */
export function ReportSections({ sections, actions, route, children }: Props) {
  const minor =
    (id: string) =>
    ({ title, items }: Sections["ruledOut"]) => (
      <Section key={id} id={id} title={title}>
        <ul class="card divided minor">
          {items.map((claim, index) => (
            <ClaimView key={index} claim={claim} route={route} leading={0} />
          ))}
        </ul>
      </Section>
    );
  const { answer, suspects, ...others } = renderSections(sections, {
    answer: ({ title, items }) => (
      <Section id="answer" title={title}>
        {items.map((item, index) => (
          <AnswerView key={index} answer={item} route={route} />
        ))}
      </Section>
    ),
    suspects: ({ title, items }) => (
      <Section id="suspects" title={items.length > 1 ? `${title}, likeliest first` : "Suspect"}>
        <ol class="card divided">
          {items.map((claim, index) => (
            <ClaimView key={index} claim={claim} route={route} leading={index === 0 ? LEADING_QUOTES : 1} />
          ))}
        </ol>
      </Section>
    ),
    changes: minor("changes"),
    blindSpots: (section) => <BlindSpots key="blind-spots" {...section} />,
    actions: ({ title }) => <Actions key="actions" title={title} actions={actions} />,
    nextSteps: ({ title, items }) => (
      <Section key="next-steps" id="next-steps" title={title}>
        <ol class="card steps">
          {items.map((step, index) => (
            <li key={index}>{step}</li>
          ))}
        </ol>
      </Section>
    ),
    alsoWrong: minor("also-wrong"),
    ruledOut: minor("ruled-out"),
  });
  return (
    <div class="columns">
      <div>
        {answer}
        {suspects}
        {children}
      </div>
      <div>{Object.values(others)}</div>
    </div>
  );
}

function AnswerView({ answer: { blocks, warning, quotes }, route }: { answer: AnswerOutline; route: Route }) {
  return (
    <div class="card stack answer-text">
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

function ClaimView({ claim, route, leading }: { claim: ClaimOutline; route: Route; leading: number }) {
  const folded = claim.quotes.filter(({ verified }) => verified).slice(leading);
  const list = (quotes: QuoteOutline[]) =>
    quotes.map((quote, index) => <QuoteView key={index} quote={quote} route={route} />);
  return (
    <li class="claim">
      <h3>
        {claim.name} {claim.warning && <Badge tone="bad">{capitalize(claim.warning)}</Badge>}
      </h3>
      {claim.details.map((detail, index) => (
        <p key={index}>{detail}</p>
      ))}
      {list(claim.quotes.filter((quote) => !folded.includes(quote)))}
      {folded.length > 0 && (
        <details>
          <summary>{countOf(folded.length, leading > 0 ? "more quote" : "quote")}</summary>
          <div class="stack folded">{list(folded)}</div>
        </details>
      )}
    </li>
  );
}

function QuoteView({ quote, route }: { quote: QuoteOutline; route: Route }) {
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

function BlindSpots({ title, items }: Sections["blindSpots"]) {
  return (
    <Section id="blind-spots" title={title}>
      <ul class="card divided minor warn">
        {[...groupBy(items, ({ reason }) => reason)].map(([reason, same]) => (
          <li key={reason} class="spot">
            <Icon name="blind" />
            <div>
              {same.map(({ source }) => (
                <h3 key={source}>{source}</h3>
              ))}
              <p>{reason}</p>
            </div>
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Actions({ title, actions }: { title: string; actions: readonly ShownAction[] }) {
  return (
    <Section id="actions" title={title}>
      <ul class="card divided minor">
        {actions.map(({ status, reason, ...action }, index) => (
          <li key={index} class="action">
            <code>
              {action.tool}({spellArguments(Object(action.args))})
            </code>
            <Badge tone={TONES[status]}>
              {status === "running" ? "Running" : capitalize(describeAction({ ...action, status }))}
            </Badge>
            {reason && <p class="muted">{capitalize(reason)}</p>}
          </li>
        ))}
      </ul>
    </Section>
  );
}
