import { expect, it } from "vitest";
import { runCli } from "../../support/cli.js";

it("breaks a real service, and finds it behind the one that the alert names", async () => {
  const { code, stdout, stderr } = await runCli(["demo", "--json"]);
  const { suspects, ruledOut, summary, nextSteps } = JSON.parse(stdout);
  expect(code).toBe(0);
  expect(stderr).toContain("40 of 40 orders fail");
  expect(stderr).not.toContain("oncall:");
  expect(suspects).toMatchObject([{ name: "payments" }]);
  expect(suspects[0].evidence[0]).toMatchObject({
    verified: true,
    text: expect.stringMatching(/ECONNREFUSED.*app:\*\*\*@/),
  });
  expect(ruledOut.map(({ name }) => name).sort()).toEqual(["checkout", "gateway"]);
  expect(summary).toContain("deployed v2.4.1");
  expect(nextSteps).toContain("Follow the runbook error-rate.");
  expect(stdout + stderr).not.toMatch(/app:[0-9a-f]/);
});
