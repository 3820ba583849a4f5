// Says "ready", waits for a line, and then runs the agent, or approves `approvalId`. It prints each entry once stored.
import { once } from "node:events";
import { writeSync } from "node:fs";
import { openJournal } from "../../../src/journal.js";
import { agentOf } from "./agent.js";

class Command {
  lg_name = "Command";
  constructor(resume) {
    this.resume = resume;
  }
}

const { location, approvalId, ...options } = JSON.parse(process.argv[2]);
const say = (line) => writeSync(1, `${line}\n`);
const store = await openJournal(location);
const journal = {
  writesStopped: () => store.writesStopped(),
  async hold(...args) {
    const log = await store.hold(...args);
    const write = (batch) => log.write(batch).then(() => say(batch.entries.map(({ id }) => id).join("\n")));
    return Object.create(log, { write: { value: write } });
  },
};
const agent = agentOf({ journal, ...options });

say("ready");
await once(process.stdin, "data");
const decision = { decisions: [{ type: "approve" }], by: `process ${process.pid}` };
await agent.invoke(approvalId ? new Command({ [approvalId]: decision }) : { messages: "Mend it." });
await store.close();
process.stdin.destroy();
