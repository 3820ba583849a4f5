import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { runCli, scratchFolder, startCli } from "../../support/cli.js";
import { startProtectedServer } from "../../support/mcp/oauth.js";
import { connect } from "../../support/mcp/servers.js";
import { waitUntil } from "../support/programs.js";

it("oncall login stores tokens that other commands use, until oncall logout", async () => {
  const { url } = await startProtectedServer({ legacy: "reject" });
  const cwd = scratchFolder({ "oncall.yaml": JSON.stringify({ mcpServers: { tickets: { url } } }) });
  const options = { cwd, env: { ONCALL_HOME: cwd } };
  const check = async () => (await runCli(["doctor"], options)).stdout;

  const { output, ended } = startCli(["login", "tickets"], options);
  await waitUntil("the address", () => output.stderr.includes("/authorize?"));
  const address = new URL(`${/^http\S+/m.exec(output.stderr)}`);
  const stray = await fetch(`${address.searchParams.get("redirect_uri")}?code=1&state=of-another-login`);
  expect(stray.status).toBe(404);
  expect(await (await fetch(address)).text()).toContain("You can close this tab");
  expect(await ended).toMatchObject({ code: 0, stdout: expect.stringContaining("which offers 3 tools") });

  const files = readdirSync(join(cwd, "logins"));
  expect(files.map((name) => statSync(join(cwd, "logins", name)).mode & 0o777)).toEqual([0o600]);
  expect(await check()).toMatch(/ok .*tickets/);
  await runCli(["logout", "tickets"], options);
  expect(await check()).toContain("run oncall login tickets");
});

it("reaches a server that speaks only revision 2026-07-28 over stdio", async () => {
  const args = [fileURLToPath(new URL("../../support/mcp/newest-server.mjs", import.meta.url))];
  const { call, warnings } = await connect({ s: { command: process.execPath, args } });
  expect([await call("s__where", { region: "eu" }), warnings]).toEqual(["in eu", []]);
});
