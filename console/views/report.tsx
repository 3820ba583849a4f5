import { renderSections, type Sections } from "../../src/diagnosis/report/outline.js";
import type { Change } from "../../src/diagnosis/report/report.js";
import { describeAction } from "../../src/diagnosis/report/wording.js";
import { groupBy } from "../../src/util/collections.js";
import { capitalize, spellArguments } from "../state/format.js";
import type { ShownAction } from "../state/glance.js";
import type { Tone } from "../state/notices.js";
import type { Route } from "../state/route.js";
import { ChangeView, ClaimView } from "./claim.js";
import { Badge, Icon, Jump, Section } from "./parts.js";

interface Props {
  sections: Sections;
  /** The report's actions, with the one that is still running marked. */
  actions: readonly ShownAction[];
  route: Route;
  changes: readonly Change[];
  hasTraces: boolean;
}

const TONES: Record<ShownAction["status"], Tone> = {
  running: "busy",
  proposed: "warn",
  done: "good",
  denied: "plain",
  failed: "bad",
  unknown: "bad",
};

/** How many verified quotes of the first suspect are unfolded. */
const LEADING_QUOTES = 3;

/** The suspects and changes in one column, and all other sections in the second. `Cause` has the answer and the first change. */
export function ReportSections({ sections, actions, route, changes, hasTraces }: Props) {
  const minor =
    (id: string) =>
    ({ title, items }: Sections["ruledOut"]) => (
      <Section key={id} id={id} title={title}>
        <ul class="card divided minor">
          {items.map((claim, index) => (
            <li key={index}>
              <ClaimView claim={claim} route={route} leading={0} />
            </li>
          ))}
        </ul>
      </Section>
    );
  const {
    suspects,
    changes: changed,
    ...others
  } = renderSections(sections, {
    answer: () => null,
    suspects: ({ title, items }) => (
      <Section id="suspects" title={items.length > 1 ? `${title}, likeliest first` : "Suspect"}>
        <ol class="card divided">
          {items.map((claim, index) => (
            <li key={index}>
              <ClaimView claim={claim} route={route} leading={index === 0 ? LEADING_QUOTES : 1}>
                {index === 0 && hasTraces && <Jump section="traces">See a trace beside a normal one</Jump>}
              </ClaimView>
            </li>
          ))}
        </ol>
      </Section>
    ),
    changes: ({ items: [, ...rest] }) =>
      rest.length > 0 && (
        <Section id="changes" title="Other changes">
          <ul class="card divided minor">
            {rest.map((claim, index) => (
              <li key={index}>
                <ChangeView claim={claim} change={changes[index + 1]} isFolded route={route} />
              </li>
            ))}
          </ul>
        </Section>
      ),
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
    <div class={suspects || changed ? "columns" : "columns alone"}>
      {(suspects || changed) && (
        <div>
          {suspects}
          {changed}
        </div>
      )}
      <div>{Object.values(others)}</div>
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
