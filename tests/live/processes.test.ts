import { join } from "node:path";
import { it, onTestFinished } from "vitest";
import { scratchFolder } from "../support/cli.js";
import { approveAtOnce, killAndResume } from "../support/processes/scenarios.js";
import { startPostgres } from "./support/postgres.js";

async function newDatabase() {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  return postgres.newDatabase();
}

const newFile = () => join(scratchFolder(), "oncall.db");

it("survives 200 times kill -9 on SQLite", () => killAndResume(newFile(), 200), 900_000);

it("runs a write once when 20 processes approve it on SQLite", () => approveAtOnce(newFile(), 20));

it("survives 20 times kill -9 on PostgreSQL", async () => killAndResume(await newDatabase(), 20));

it("runs a write once when 20 processes approve it on PostgreSQL", async () => approveAtOnce(await newDatabase(), 20));
