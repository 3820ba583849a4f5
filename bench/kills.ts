// Kills the service at random points of a seeded simulation, and checks its promises. See docs/measurements.md.
import { availableParallelism, loadavg } from "node:os";
import { resolve } from "node:path";
import { Command } from "commander";
import { z } from "zod";
import { inLanes, judge } from "./service/host.js";
import { PROMISES, type Violation } from "./simulation/history.js";
import { simulate } from "./simulation/simulate.js";

/** Each seed has a journal of its own. A short one keeps a failure quick to repeat. */
const KILLS_A_SEED = 40;

const command = new Command("npm run bench:kills --")
  .argument("[kills]", "how many in all", "2000")
  .option("--seed <number>", "the first seed", "1")
  .option("--lanes <count>", "how many seeds run side by side", String(availableParallelism() * 2))
  .option("--checkout <folder>", "the built checkout to test", ".")
  .parse();
const count = z.coerce.number().int().positive();
const flags = z.object({ kills: count, seed: count, lanes: count, checkout: z.string() });
const { data, error } = flags.safeParse({ ...command.opts(), kills: command.processedArgs[0] });
const { kills, seed: firstSeed, lanes, checkout } = data ?? command.error(z.prettifyError(error));

const main = resolve(checkout, "dist/cli/main.js");
const totals: Record<string, number> = {};
const violations: Violation[] = [];
const startedAt = Date.now();

await inLanes(lanes, 0, Math.ceil(kills / KILLS_A_SEED), async (n) => {
  const seed = firstSeed + n;
  const result = await simulate({ main, seed, kills: Math.min(KILLS_A_SEED, kills - n * KILLS_A_SEED) });
  violations.push(...result.violations);
  if (result.failure) console.log(`${result.failure}\n`);
  for (const [name, count] of Object.entries(result.totals)) totals[name] = (totals[name] ?? 0) + count;
  const minutes = ((Date.now() - startedAt) / 60_000).toFixed(1);
  console.log(
    `${minutes} min: seed ${seed} ${result.failure ? "failed" : "passed"}, ${totals.kills} of ${kills} kills`,
  );
});

console.table(totals);
for (const promise of PROMISES) {
  const { length } = violations.filter((violation) => violation.promise === promise);
  judge(`${promise}: ${length} violations`, length === 0);
}
console.log(`Node ${process.versions.node}, load average ${loadavg()[0]?.toFixed(1)}`);
