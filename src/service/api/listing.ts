import { z } from "zod";
import { windowOf } from "../../diagnosis/window.js";
import { servicesOf } from "../../journal/services.js";
import { STANDING_NAMES } from "../../journal/standing.js";
import { THREAD_STATES } from "../../journal/summary.js";
import { type App, type Context, json, PROBLEMS, pageSize } from "./context.js";
import { filtersSchema, threadSchema } from "./schemas.js";
import { threadItem } from "./view.js";

/** The filters offer the values of this many of the newest threads. */
const SURVEYED = 1_000;

const moment = (which: string) =>
  z.string().max(100).optional().describe(`Only threads that ${which}: an age such as 12h, or a time.`);

const distinct = (names: string[]) => [...new Set(names)].sort((a, b) => a.localeCompare(b));

/** The routes that find threads. */
export function addListing(app: App, { journal, summaries }: Context): void {
  app.openapi(
    {
      method: "get",
      path: "/api/threads",
      summary: "List threads, the newest first",
      request: {
        query: z.object({
          search: z.string().max(500).optional().describe("Words of the questions, alerts, reports, notes or verdict."),
          since: moment("have changed since"),
          until: moment("had begun by"),
          state: z.enum(THREAD_STATES).optional(),
          standing: z.enum(STANDING_NAMES).optional(),
          service: z.string().max(1_000).optional().describe("One of a thread's `services`."),
          source: z.string().max(100).optional(),
          cursor: z.string().optional(),
          limit: pageSize(50, 1_000),
        }),
      },
      responses: {
        200: json(
          "`next` is the cursor of the next page, or null.",
          z.object({ threads: z.array(threadSchema), next: z.string().nullable() }),
        ),
        ...PROBLEMS,
      },
    },
    async (c) => {
      const { source, since, until, ...query } = c.req.valid("query");
      const window = windowOf({ since, until });
      const times = { since: window?.since, until: until === undefined ? undefined : window?.until };
      const { threads, next = null } = await summaries.threads({
        ...query,
        ...times,
        labels: source ? { source } : {},
      });
      return c.json({ threads: threads.map(threadItem), next }, 200);
    },
  );

  app.openapi(
    {
      method: "get",
      path: "/api/filters",
      summary: "The services and sources of the newest 1,000 threads",
      responses: { 200: json("Values for `service` and `source` in a list.", filtersSchema), ...PROBLEMS },
    },
    async (c) => {
      const { threads } = await journal.threads({ limit: SURVEYED });
      const sources = threads.flatMap(({ labels }) => labels.source || []);
      return c.json({ services: distinct(threads.flatMap(servicesOf)), sources: distinct(sources) }, 200);
    },
  );
}
