import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { countOf } from "../../src/evidence/text.js";
import { closeDialog, replaceRoute } from "../client/address.js";
import type { Reader } from "../client/reader.js";
import { spellTime } from "../state/format.js";
import { type Output, prefixOfLine } from "../state/outputs.js";
import type { Place, Route } from "../state/route.js";
import { useLoaded } from "./hooks.js";
import { Dialog, Problem } from "./parts.js";
import { TextView } from "./text.js";

interface Props {
  reader: Reader;
  route: Route;
  place: Place;
  output: Output;
  /** What a model got of it. */
  seen: string | undefined;
  /** The words that the report quotes from this place. */
  quote: string | undefined;
  /** What "Over time" shows. */
  charts: ComponentChildren;
}

const VIEWS = { whole: "Whole output", seen: "What the model saw", chart: "Over time" };

export function EvidenceDialog({ reader, route, place, output, seen, quote, charts }: Props) {
  const [query, setQuery] = useState("");
  const { value: text, error } = useLoaded((signal) => reader.evidence(output.id, signal), [output.id]);
  const { line, source } = place;
  const views = (["whole", "seen", "chart"] as const).filter((name) => name !== "seen" || seen !== undefined);
  const view = views.find((name) => name === place.view) ?? "whole";
  const prefix = line && source ? prefixOfLine(output.call, source, line) : undefined;
  const setView = (name: keyof typeof VIEWS) =>
    replaceRoute({ ...route, place: { ...place, view: name === "whole" ? undefined : name } });
  const searching = { query, onQuery: setQuery, quote };

  return (
    <Dialog class="evidence" title={output.label} onClose={closeDialog}>
      <p class="muted facts">
        <span>{output.id}</span>
        <span>read {spellTime(output.at)}</span>
        <span>{countOf(text?.length ?? output.chars, "character")}</span>
        {seen !== undefined && <span>the model saw {shareOf(seen, output)}</span>}
      </p>
      <div class="switch">
        {views.map((name) => (
          <button key={name} type="button" aria-pressed={view === name} onClick={() => setView(name)}>
            {VIEWS[name]}
          </button>
        ))}
      </div>
      <Problem text={error} />
      {view === "seen" && seen !== undefined ? (
        <TextView key="seen" text={seen} {...searching} />
      ) : text === undefined ? (
        !error && <p class="empty">Loading…</p>
      ) : view === "whole" ? (
        <TextView key="whole" text={text} line={prefix ?? line} {...searching} />
      ) : (
        charts
      )}
    </Dialog>
  );
}

function shareOf(seen: string, { chars }: Output): string {
  return seen.length >= chars ? "all" : `a digest of ${seen.length.toLocaleString("en-US")}`;
}
