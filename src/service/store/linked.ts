import { parse } from "../../journal/codec.js";
import type { Db } from "./tables.js";

/** The thread that told of this one's cause first, if there is one. */
export async function leadOf(db: Db, threadId: string): Promise<string | undefined> {
  const served = db.selectFrom("oncall_served").select("linked_to").where("thread_id", "=", threadId);
  return (await served.executeTakeFirst())?.linked_to ?? undefined;
}

/** The other threads with this one's cause and onset, oldest first. */
export async function othersOfIncident(db: Db, threadId: string) {
  const leadId = (await leadOf(db, threadId)) ?? threadId;
  const rows = await db
    .selectFrom("oncall_served")
    .innerJoin("oncall_threads", "id", "thread_id")
    .select(["id", "labels"])
    .where(({ eb, or }) => or([eb("linked_to", "=", leadId), eb("thread_id", "=", leadId)]))
    .where("thread_id", "<>", threadId)
    .orderBy("created_at")
    .execute();
  return rows.map(({ id, labels }) => {
    const { title = id, alert } = parse<Record<string, string>>(labels);
    return { id, title, isFiring: alert === "firing", isLead: id === leadId };
  });
}
