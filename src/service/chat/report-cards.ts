import type { RecoveryCheck, Verdict } from "../../journal/aftermath.js";
import { parse } from "../../journal/codec.js";
import { othersOfIncident } from "../store/linked.js";
import type { Db } from "../store/tables.js";
import type { ReportMessage } from "./chat.js";

/** Besides a thread's first report, which stands in the channel, only this many of its last ones are kept up to date. */
const MAX_LATEST = 3;

/** By key, the thread's reports in chat as they should read now that more is known of the incident. */
export async function refreshedReports(db: Db, threadId: string): Promise<Map<string, ReportMessage>> {
  const stored = db.selectFrom("oncall_outbox").where("thread_id", "=", threadId).where("key", "like", "report:%");
  const all = await stored.select("key").orderBy("position").execute();
  const keys = [...new Set(all.map(({ key }) => key))].filter((_, at, { length }) => !at || at >= length - MAX_LATEST);
  if (keys.length === 0) return new Map();

  const row = await db
    .selectFrom("oncall_threads")
    .leftJoin("oncall_recoveries", "thread_id", "id")
    .select(["verdict", "recovery", "outcome"])
    .where("id", "=", threadId)
    .executeTakeFirstOrThrow();
  const verdict = row.verdict ? parse<Verdict>(row.verdict) : undefined;
  // A later alert or write has taken the outcome away.
  const recovery = row.outcome && row.recovery ? parse<RecoveryCheck>(row.recovery).summary : undefined;
  const titles = (await othersOfIncident(db, threadId)).map(({ title }) => title);

  const cards = await stored.select(["key", "message"]).where("key", "in", keys).execute();
  return new Map(
    cards.map(({ key, message }) => {
      const { verdict: _verdict, recovery: _recovery, linked: _linked, link, ...card } = parse<ReportMessage>(message);
      const [suspect] = card.report.suspects;
      const isJudged = suspect && suspect.name === verdict?.judged?.suspect;
      const isFirst = key === keys[0];
      const news = {
        ...(isJudged && { verdict }),
        ...(recovery && (suspect || isFirst) && { recovery }),
        ...(isFirst && titles.length > 0 && { linked: titles }),
      };
      return [key, { ...card, ...news }];
    }),
  );
}
