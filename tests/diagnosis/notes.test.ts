import { expect, it } from "vitest";
import { notesFor } from "../../src/diagnosis/notes.js";
import { notesSchema } from "../../src/settings/notes.js";
import { alertWith } from "./runbooks/fixtures.js";

const notes = notesSchema.parse({
  services: {
    checkout: { text: "Checkout.", team: "payments", aliases: ["结算"] },
    api: "API.",
    ledger: { text: "Ledger.", match: { namespace: "books-*" } },
  },
  teams: { payments: "Payments.", search: "Search." },
  organisation: "Everyone.",
});

it("puts general notes before specific ones", () => {
  expect(notesFor(notes, { alerts: [alertWith("A", { app: "checkout" })] })).toBe(
    "## Notes on the organisation\nEveryone.\n\n## Notes on team payments\nPayments.\n\n## Notes on service checkout\nCheckout.",
  );
});

it.each([
  [{ alerts: [alertWith("A", { team: "Search", job: "api" })] }, "Everyone. Search. API."],
  [{ alerts: [alertWith("A", { namespace: "books-eu" })] }, "Everyone. Ledger."],
  [{ question: "Why is the API slow?" }, "Everyone. API."],
  [{ question: "为什么api和结算很慢" }, "Everyone. Payments. Checkout. API."],
  [{ question: "A rapid rise" }, "Everyone."],
])("chooses by %j", (context, texts) => {
  expect(
    notesFor(notes, context)
      .match(/^\w+\.$/gm)
      .join(" "),
  ).toBe(texts);
});

it("is empty with no notes", () => {
  expect(notesFor(undefined, { question: "api" })).toBe("");
});

it("refuses a service whose team has no note", () => {
  const { error } = notesSchema.safeParse({ teams: { search: "x" }, services: { api: { text: "x", team: "serch" } } });
  expect(error.issues).toMatchObject([
    { path: ["services", "api", "team"], message: expect.stringContaining("search") },
  ]);
});
