import type { Snapshot } from "../../src/cli/threads/html.js";
import { replaceRoute } from "../client/address.js";
import type { Reader } from "../client/reader.js";
import { offload } from "../evidence/offload.js";
import { spellTime } from "../state/format.js";
import { routeOf } from "../state/route.js";
import { Frame, useRoute } from "./frame.js";
import { IsExport } from "./parts.js";
import { ThreadPage } from "./thread.js";

function readBlock(id: string): string {
  const text = document.getElementById(id)?.textContent;
  if (!text) throw new Error(`This file lacks ${id}. Export the thread again.`);
  return text;
}

/** The page of `oncall threads export --html`, which reads all from its own file. */
export function exportedPage() {
  const { thread, entries, reports, incident, postmortem, exportedAt }: Snapshot = JSON.parse(readBlock("snapshot"));
  const reader: Reader = {
    postmortem: async () => postmortem ?? Promise.reject(new Error("This thread has no diagnosis.")),
    report: async (entryId) => reports[entryId],
    evidence: async (id, signal) => (await reader.bytes(id, signal)).text(),
    bytes: async (id, signal) => offload(signal, "unpack", readBlock(`evidence-${encodeURIComponent(id)}`)),
  };
  replaceRoute({ ...routeOf(location.hash), threadId: thread.id });
  return function Exported() {
    const route = { ...useRoute(), threadId: thread.id };
    return (
      <Frame corner={`Exported ${spellTime(exportedAt)}`}>
        <IsExport.Provider value={true}>
          <ThreadPage {...{ thread, entries, incident, route, reader }} approvals={[]} />
        </IsExport.Provider>
      </Frame>
    );
  };
}
