import { describe } from "vitest";
import { describeCatalog } from "./suite/catalog.js";
import { describeDecisions } from "./suite/decisions.js";
import { describeMemory } from "./suite/memory.js";
import { describeStorage } from "./suite/storage.js";

/** What every database must do. `newLocation` gives one that is empty. */
export function describeStore(newLocation) {
  describe("storage", () => describeStorage(newLocation));
  describe("decisions", () => describeDecisions(newLocation));
  describe("catalog", () => describeCatalog(newLocation));
  describe("memory", () => describeMemory(newLocation));
}
