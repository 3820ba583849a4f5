import { useState } from "preact/hooks";
import type { Verdict } from "../../src/journal/aftermath.js";
import { spellTime } from "../state/format.js";
import { VERDICTS } from "../state/notices.js";
import { useAction } from "./hooks.js";
import { Badge, Problem, Section, Terms } from "./parts.js";

export type Judge = (given: Pick<Verdict, "verdict" | "suspect" | "cause" | "fix">) => Promise<unknown>;

interface Props {
  verdict: Verdict | undefined;
  /** The first suspect of the diagnosis that a verdict would be on. */
  suspect: string | undefined;
  /** Missing for a reader who may not judge. */
  judge: Judge | undefined;
}

const FIELDS = [
  ["suspect", "True suspect"],
  ["cause", "Cause"],
  ["fix", "Fix"],
] as const;

export function VerdictSection({ verdict, suspect, judge }: Props) {
  // Kept apart from the verdict, so that one which another person gives meanwhile erases no words.
  const [draft, setDraft] = useState<Partial<Verdict>>();
  const { run, isBusy, error } = useAction();
  const { verdict: chosen } = draft ?? {};
  const fields = FIELDS.filter(([name]) => name !== "suspect" || chosen === "wrong");

  function submit(event: Event): void {
    event.preventDefault();
    if (!judge || !chosen) return;
    const words = Object.fromEntries(fields.map(([name]) => [name, draft?.[name]?.trim() || undefined]));
    void run(() =>
      judge({ verdict: chosen, ...words }).then(() => setDraft((now) => (now === draft ? undefined : now))),
    );
  }

  return (
    <Section id="verdict" title="Verdict">
      <div class="card stack minor">
        {verdict && <Given verdict={verdict} />}
        {!judge && !verdict && <p class="muted">Nobody has said whether the diagnosis was right.</p>}
        {judge && verdict && !draft && (
          <button type="button" onClick={() => setDraft(verdict)}>
            Change the verdict
          </button>
        )}
        {judge && (draft || !verdict) && (
          <form class="stack" onSubmit={submit}>
            <fieldset>
              <legend>{suspect ? `Was it ${suspect}?` : "Was the diagnosis right?"}</legend>
              {(["right", "wrong"] as const).map((name) => (
                <label key={name}>
                  <input
                    type="radio"
                    name="verdict"
                    checked={chosen === name}
                    onChange={() => setDraft({ ...draft, verdict: name })}
                  />
                  {name === "right" ? "Right" : "Wrong"}
                </label>
              ))}
            </fieldset>
            {chosen && (
              <>
                {fields.map(([name, label]) => (
                  <label key={name} class="field">
                    <span class="muted">{label} (optional)</span>
                    <textarea
                      rows={1}
                      value={draft?.[name] ?? ""}
                      onInput={({ currentTarget }) => setDraft({ ...draft, [name]: currentTarget.value })}
                    />
                  </label>
                ))}
                <Problem text={error} />
                <div class="verdict">
                  <button type="button" onClick={() => setDraft(undefined)}>
                    Discard
                  </button>
                  <button type="submit" class="primary" disabled={isBusy}>
                    Save
                  </button>
                </div>
              </>
            )}
            <p class="muted">The next incident with the same evidence will recall it.</p>
          </form>
        )}
      </div>
    </Section>
  );
}

function Given({ verdict }: { verdict: Verdict }) {
  const { label, tone } = VERDICTS[verdict.verdict];
  return (
    <>
      <p class="facts">
        <Badge tone={tone}>{label}</Badge>
        <span class="muted">
          by {verdict.by ?? "a person"}, {spellTime(verdict.at)}
        </span>
      </p>
      <Terms
        pairs={[
          ["The diagnosis named", verdict.judged?.suspect],
          ...FIELDS.map(([name, term]) => [term, verdict[name]] as const),
        ]}
      />
    </>
  );
}
