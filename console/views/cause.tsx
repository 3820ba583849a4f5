import type { outlineOf } from "../../src/diagnosis/report/outline.js";
import type { Claim, Report } from "../../src/diagnosis/report/report.js";
import { listSome } from "../../src/evidence/text.js";
import type { Focus } from "../evidence/stored.js";
import { spellRange } from "../state/axis.js";
import type { Link } from "../state/cause.js";
import { capitalize, spellTime } from "../state/format.js";
import { hashOf, type Route } from "../state/route.js";
import { AnswerView, ChangeView } from "./claim.js";
import { Badge, Icon, Jump, Section } from "./parts.js";

interface Props {
  report: Report;
  outline: ReturnType<typeof outlineOf>;
  links: readonly Link[];
  focus: Focus;
  hasTraces: boolean;
  route: Route;
}

const TONES = { high: "good", medium: "plain", low: "warn" } as const;
/** A model's summary may be a whole paragraph, which is tiring in large type. */
const MAX_OPENING_CHARS = 320;

/** The report's opening sentence, the way from the cause to the symptom, and the likeliest change. */
export function Cause({
  report,
  outline: { lead, sections },
  links,
  focus: { onset, window },
  hasTraces,
  route,
}: Props) {
  const { summary, suspects, alsoWrong = [] } = report;
  const [first, ...rivals] = suspects;
  const [[answer], [change]] = [sections.answer.items, sections.changes.items];
  const warning = sections.suspects.items[0]?.warning;
  const [opening = "", ...rest] = summary.split("\n");
  return (
    <section id="cause" class="card cause" aria-label="The cause" tabIndex={-1}>
      {opening && <p class={opening.length > MAX_OPENING_CHARS ? "summary" : "summary opening"}>{opening}</p>}
      {[rest.join("\n"), ...lead.filter((text) => text !== summary)].filter(Boolean).map((text) => (
        <p key={text} class="summary">
          {text}
        </p>
      ))}
      {answer && (
        <Section id="answer" title={sections.answer.title}>
          <AnswerView answer={answer} route={route} />
        </Section>
      )}
      {links.length > 0 && (
        <ol class="chain" aria-label="From the cause to the symptom">
          {links.map((link, index) => (
            <li key={index}>
              {index > 0 && <Icon name="right" />}
              <LinkView link={link} tone={index === 0 ? "bad" : "plain"} route={route} />
            </li>
          ))}
        </ol>
      )}
      <div class="facts muted">
        {warning && <Badge tone="bad">{capitalize(warning)}</Badge>}
        {first?.cause?.unsupported && <Badge tone="warn">No quote shows this cause</Badge>}
        {first?.confidence && <Badge tone={TONES[first.confidence]}>{capitalize(first.confidence)} confidence</Badge>}
        {onset !== undefined && <span>Began {spellTime(onset)}</span>}
        {window && <span>Looked at {spellRange(window)}</span>}
        {hasTraces && <Jump section="traces">See a trace</Jump>}
        {rivals.length > 0 && <Jump section="suspects">Or else: {namesOf(rivals)}</Jump>}
        {alsoWrong.length > 0 && <Jump section="also-wrong">Also wrong: {namesOf(alsoWrong)}</Jump>}
      </div>
      {change && (
        <Section id="change" title="What changed">
          <ChangeView claim={change} change={report.changes[0]} isFolded={false} route={route} />
        </Section>
      )}
    </section>
  );
}

function namesOf(claims: readonly Claim[]): string {
  const names = claims.map(({ name }) => name);
  return listSome(names, 3);
}

function LinkView({ link: { name, role, note, place }, tone, route }: { link: Link; tone: string; route: Route }) {
  const content = (
    <>
      <span class="role">{role}</span>
      <strong class="name">{name}</strong>
      <span class="note" title={note}>
        {note || (place ? "Open its output" : "The report quotes nothing of it")}
      </span>
    </>
  );
  return place ? (
    <a class={`entity ${tone}`} href={hashOf({ ...route, place })}>
      {content}
    </a>
  ) : (
    <div class={`entity ${tone}`}>{content}</div>
  );
}
