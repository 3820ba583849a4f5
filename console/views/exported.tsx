import type { Snapshot } from "../../src/cli/threads/html.js";
import type { Reader } from "../client/reader.js";
import { spellTime } from "../state/format.js";
import { Frame, useRoute } from "./frame.js";
import { ThreadPage } from "./thread.js";

function readData<Data>(id: string): Data {
  const json = document.getElementById(id)?.textContent;
  if (!json) throw new Error(`This file lacks ${id}. Export the thread again.`);
  return JSON.parse(json);
}

/** The page of `oncall threads export --html`, which reads all from its own file. */
export function exportedPage() {
  const { thread, entries, reports, exportedAt } = readData<Snapshot>("snapshot");
  const reader: Reader = {
    report: async (entryId) => reports[entryId],
    evidence: async (id) => readData(`evidence-${encodeURIComponent(id)}`),
  };
  return function Exported() {
    const route = { ...useRoute(), threadId: thread.id };
    return (
      <Frame corner={`Exported ${spellTime(exportedAt)}`}>
        <ThreadPage {...{ thread, entries, route, reader }} approvals={[]} />
      </Frame>
    );
  };
}
