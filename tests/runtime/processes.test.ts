import { join } from "node:path";
import { it } from "vitest";
import { scratchFolder } from "../support/cli.js";
import { approveAtOnce, killAndResume } from "../support/processes/scenarios.js";

const newFile = () => join(scratchFolder(), "oncall.db");

it("repeats no write and loses no entry in 20 runs ended by kill -9", () => killAndResume(newFile(), 20), 180_000);

it("runs a write once when 20 processes approve it, and not the next", () => approveAtOnce(newFile(), 20), 180_000);
