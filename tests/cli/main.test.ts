import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { runCli, scratchFolder, startCli } from "../support/cli.js";

describe("oncall", () => {
  it("prints the package's version", async () => {
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(await runCli(["--version"])).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
  });

  it("shows its commands, as a usage error, when it is given none", async () => {
    expect(await runCli([])).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(/init.*doctor/s) });
  });

  it.each([
    [["doctr"], "Did you mean doctor?"],
    [["doctor", "--confg", "x"], "Did you mean --config?"],
    [["threads", "list", "--state", "Findings"], "Use --standing findings."],
    [["explain"], "missing required argument 'call'"],
    [["doctor", "--config", "gone\n\u001b[2J.yaml"], "gone .yaml does not exist"],
  ])("answers %j with one line and exit 2", async (args, message) => {
    const { code, stdout, stderr } = await runCli(args);
    expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(/^oncall: .*\n$/) });
    expect(stderr).toContain(message);
  });

  it("is quiet when its reader has gone", async () => {
    const { child, ended } = startCli(["--help"]);
    child.stdout.destroy();
    expect(await ended).toMatchObject({ code: 0, stderr: "" });
  });
});

describe("oncall init", () => {
  it("writes the example", async () => {
    const cwd = scratchFolder();
    expect(await runCli(["init"], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("oncall doctor"),
    });
    expect(readFileSync(join(cwd, "oncall.yaml"), "utf8")).toBe(readFileSync("config/oncall.example.yaml", "utf8"));
  });

  it.each(["oncall.yaml", "oncall.yml"])("neither overwrites nor hides %s", async (name) => {
    const cwd = scratchFolder({ [name]: "model: x:mine" });
    expect(await runCli(["init"], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`${name} exists`),
    });
    expect(readFileSync(join(cwd, name), "utf8")).toBe("model: x:mine");
  });
});
