import { spellSteering } from "../../src/diagnosis/alert-lines.js";
import { stripControls } from "../../src/evidence/text.js";
import type { WaitingItem } from "../../src/service/api/schemas.js";
import { Badge } from "./parts.js";

const WHEN = { steering: "The run reads it before its next step.", follow_up: "It waits for its turn." };

/** The messages that no run has read yet. */
export const Waiting = ({ messages }: { messages: readonly WaitingItem[] }) =>
  messages.length > 0 && (
    <ul class="card divided minor waiting" aria-label="Messages that wait">
      {messages.map(({ id, type, text, by }) => (
        <li key={id} class="stack">
          <p class="muted facts">
            <Badge tone="busy">Not read yet</Badge>
            <span>
              {by && `From ${by}. `}
              {WHEN[type]}
            </span>
          </p>
          <p>{stripControls(spellSteering(text))}</p>
        </li>
      ))}
    </ul>
  );
