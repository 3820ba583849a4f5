import { expect, it } from "vitest";
import { nearest } from "../../src/tools/nearest.js";

const names = ["container_restart", "container_start", "read_file", "deny", "ls"];

it.each([
  ["container_restrat", "container_restart"],
  ["contaner_start", "container_start"],
  ["Read-File", "read_file"],
  ["readFile", "read_file"],
  ["dney", "deny"],
  ["LS", "ls"],
  ["ps", undefined],
  ["write_file", undefined],
  ["", undefined],
])("takes %j for %j", (name, meant) => {
  expect(nearest(name, names)).toBe(meant);
});
