import type { ComponentChildren } from "preact";
import type { ThreadItem } from "../../src/service/api/schemas.js";
import { goToRoute } from "../client/address.js";
import { type ShownAlert, spellServices } from "../state/alerts.js";
import type { Branch } from "../state/branches.js";
import { type Entry, textOf } from "../state/entry.js";
import { spellSpend, spellTime } from "../state/format.js";
import type { Route } from "../state/route.js";
import { standingOf } from "../state/threads.js";
import { Outcomes } from "./outcomes.js";
import { Age, Badge, Jump, ThreadLink } from "./parts.js";

interface Props {
  thread: ThreadItem;
  alerts: readonly ShownAlert[];
  route: Route;
  branches: readonly Branch[];
  turns: readonly Entry[][];
  /** An export is read long after, so it gives the date. */
  isExport: boolean;
  children: ComponentChildren;
}

/** By the label that holds its id, how another thread is related to this one. */
const RELATIVES = {
  continues: "continues an earlier thread",
  continuedIn: "continued in a later thread",
  splitFrom: "split from a thread with another cause",
};

export function Heading({ thread, alerts, route, branches, turns, isExport, children }: Props) {
  const { label, tone } = standingOf(thread);
  const { title, id, source, alert, createdAt, usage, labels } = thread;
  const services = spellServices(alerts);
  const nameBranch = ({ number, fork }: Branch) =>
    `Branch ${number}${fork?.from ? `, by ${fork.from}` : ""}${number === branches.length ? " (current)" : ""}`;
  const nameTurn = (turn: Entry[], index: number) =>
    `${index + 1}. ${textOf(turn.find((entry) => entry.type === "run_started")?.messages?.at(-1)).slice(0, 80)}`;
  return (
    <div class="heading">
      <div class="stack">
        <h1>{title || id}</h1>
        <p class="muted facts">
          <span role="status">
            <Badge tone={tone}>{label}</Badge>
          </span>
          {alert && <Badge tone={alert === "firing" ? "bad" : "good"}>Alert {alert}</Badge>}
          <Outcomes thread={thread} />
          {alerts.length > 0 && <Jump section="alerts">{services ? `service ${services}` : "See the alert"}</Jump>}
          {source && <span>from {source}</span>}
          {isExport ? <span>{spellTime(createdAt)}</span> : <Age at={createdAt} />}
          <span>{spellSpend(usage)}</span>
          {Object.entries(RELATIVES).map(
            ([label, words]) =>
              labels[label] && (
                <ThreadLink key={label} id={labels[label]}>
                  {words}
                </ThreadLink>
              ),
          )}
        </p>
      </div>
      <div class="inline">
        <Choice
          label="Question"
          options={turns.map(nameTurn)}
          chosen={route.turn}
          linkTo={(turn) => ({ ...route, turn })}
        />
        <Choice
          label="Branch"
          options={branches.map(nameBranch)}
          chosen={route.branch}
          linkTo={(branch) => ({ threadId: id, branch })}
        />
        {children}
      </div>
    </div>
  );
}

interface ChoiceProps {
  label: string;
  options: string[];
  /** Counted from 1. The last has no number, so that its link goes on to follow the latest. */
  chosen: number | undefined;
  linkTo(chosen: number | undefined): Route;
}

function Choice({ label, options, chosen = options.length, linkTo }: ChoiceProps) {
  if (options.length < 2) return null;
  const choose = (number: number) => goToRoute(linkTo(number < options.length ? number : undefined));
  return (
    <select
      aria-label={label}
      value={Math.min(chosen, options.length)}
      onChange={({ currentTarget }) => choose(Number(currentTarget.value))}
    >
      {options.map((name, index) => (
        <option key={index} value={index + 1}>
          {name}
        </option>
      ))}
    </select>
  );
}
