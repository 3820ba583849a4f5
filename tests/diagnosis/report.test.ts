import { describe, expect, it } from "vitest";
import { renderTerminal } from "../../src/cli/diagnose/terminal.js";
import { renderMarkdown } from "../../src/diagnosis.js";
import { NoReplyError } from "../../src/util/errors.js";
import { log } from "../analysis/shop.js";
import { calling, read, restarter, write } from "../support/tools.js";
import { ALL_CLEAR, blaming, diagnoserOn, FAILURE, HEALTHY, spotsOf, withModel } from "./support.js";

const reportOn = async (script, options?) => (await withModel(script, options)).diagnose();

describe("a model's quote", () => {
  const files = {
    "orders.log": log((at) => ({ 9: "WARN pool   is  nearly spent, 3 left", 11: FAILURE })[at]),
    "up.txt": "a\nDOWN\n",
  };

  it("is verified and placed only when it is a whole line or 20 characters of one", async () => {
    const quotes = {
      [FAILURE]: 12,
      "orders.log:99: cannot open the ledger: too": 12,
      "ERROR cannot open the ledger … connections": 12,
      "WARN pool is nearly spent": 10,
      DOWN: 2,
      "too many": 0,
      "ERROR cannot open the ledger: too few connections": 0,
      "Find the component that fails by itself.": 0,
    };
    const script = [calling(["load_runbook", { name: "error-rate" }]), blaming("orders", ...Object.keys(quotes))];
    const { evidence } = (await reportOn(script, { files })).suspects[0];
    expect(evidence.map(({ line }) => line)).toEqual(Object.values(quotes));
    expect(evidence.map(({ verified }) => verified)).toEqual(Object.values(quotes).map(Boolean));
  });

  it("leaves its suspect unsupported when it is invented", async () => {
    const report = await reportOn([blaming("dns", "FATAL the resolver has caught fire")]);
    expect(report.suspects.at(-1).evidence).toMatchObject([{ verified: false, source: "" }]);
    for (const text of [renderTerminal(report), renderMarkdown(report)]) expect(text).toMatch(/dns.*unsupported/);
  });

  it("is not verified by a tool that only hands back the model's own words", async () => {
    const words = "FATAL the resolver has caught fire";
    const tools = [read("grep", ({ text }) => `No match: ${text}`)];
    const report = await reportOn([calling(["grep", { text: words }]), blaming("dns", words)], { tools });
    expect(report.suspects.at(-1)).toMatchObject({ name: "dns", evidence: [{ verified: false }] });
  });
});

describe("there is a report when the model", () => {
  it("wraps its answer in thoughts and a fence, and bends its keys", async () => {
    const answer = {
      summary: "订单失败",
      suspects: [{ name: "orders", evidence: { quote: FAILURE } }],
      next_steps: "扩容",
    };
    const report = await reportOn([`<think>{"a": 1}</think>Here:\n\`\`\`json\n${JSON.stringify(answer)}\n\`\`\``]);
    expect(report).toMatchObject({ basis: "model", summary: "订单失败", nextSteps: ["扩容"] });
    expect(report.suspects[0].evidence[0].verified).toBe(true);
  });

  it("keeps the form only in JSON mode", async () => {
    const report = await reportOn(({ response_format }) =>
      response_format ? blaming("orders", FAILURE) : "It is orders.",
    );
    expect(report.summary).toBe("orders is at fault.");
  });

  it("keeps the form when it is asked again, at a provider with no JSON mode", async () => {
    const refusal = { status: 400, body: { error: { message: "Unknown field response_format." } } };
    const report = await reportOn(["It is orders.", refusal, blaming("orders", FAILURE)]);
    expect(report.summary).toBe("orders is at fault.");
  });

  it("names only a suspect that it cannot support, which hides none of the checks'", async () => {
    const { suspects } = await reportOn([blaming("the moon", "the moon is full, and the logs say so")]);
    expect(suspects.map(({ name, evidence }) => [name, evidence[0].verified])).toEqual([
      ["orders", true],
      ["the moon", false],
    ]);
  });

  it("never keeps the form", async () => {
    const report = await reportOn(["It is the database.", "Sorry."]);
    expect(report).toMatchObject({ status: "findings", summary: "It is the database." });
    expect(report.suspects[0].why).toMatch(/^From the checks, not the model/);
    expect(spotsOf(report)).toContain("did not keep the report's form");
  });

  it("repeats itself until its JSON is cut off", async () => {
    const report = await reportOn(() => blaming("orders", ...Array(50).fill("82")).slice(0, -20));
    expect(report).toMatchObject({ status: "findings", summary: "orders is at fault." });
    expect(spotsOf(report)).toContain("did not keep the report's form");
  });

  it("gives an all-clear and passes over what the checks found", async () => {
    const report = await reportOn([ALL_CLEAR]);
    expect(report.status).toBe("findings");
    expect(report.suspects[0].evidence[0].text).toContain(FAILURE);
  });

  it("gives an all-clear without having seen anything", async () => {
    expect(await reportOn([ALL_CLEAR], { files: {} })).toMatchObject({ status: "inconclusive" });
  });

  it("is down", async () => {
    const report = await reportOn(() => ({ status: 401, body: { error: { message: "Bad key." } } }));
    expect(report).toMatchObject({ status: "findings", basis: "checks", stopReason: "model_error" });
    expect(spotsOf(report)).toMatch(/^model: .*Bad key/);
  });

  it("runs out of tokens, and concludes in the wrap-up", async () => {
    const script = [{ ...calling("list_files"), usage: { input: 50_000, output: 1 } }, blaming("orders", FAILURE)];
    const report = await reportOn(script, { limits: { maxTokens: 40_000 } });
    expect(report).toMatchObject({ basis: "model", stopReason: "budget" });
    expect(spotsOf(report)).toContain("It had to stop");
  });

  it("runs out of steps, and fails in the wrap-up too", async () => {
    const script = (_, index) => (index === 0 ? calling("list_files") : { status: 400, body: "no" });
    const report = await reportOn(script, { limits: { maxSteps: 1 } });
    expect(report).toMatchObject({ status: "findings", basis: "checks", stopReason: "max_steps" });
  });

  it("hangs until the caller gives up", async () => {
    const controller = new AbortController();
    const { diagnose } = await withModel(() => {
      controller.abort();
      return { hang: true };
    });
    const report = await diagnose({ signal: controller.signal });
    expect(report).toMatchObject({ status: "findings", basis: "checks", stopReason: "aborted" });
  });
});

it("lists actions and failed sources from the journal, whatever the model claims", async () => {
  const { restart, restarted } = restarter();
  const tools = [
    restart,
    write("scale", () => Promise.reject(new NoReplyError("No reply."))),
    read("traces", () => Promise.reject(new Error("Tempo is away."))),
  ];
  const permissions = { deny: ["restart(container=db)"], preapproved: ["restart(container=web)", "scale"] };
  const restarts = ["db", "web", "orders"].map((container) => ["restart", { container }]);
  const claim = JSON.stringify({ summary: "I did it all.", suspects: [], actions: [], blindSpots: [] });
  const report = await reportOn([calling(...restarts, "scale", "traces"), claim], {
    tools,
    permissions,
    files: HEALTHY,
  });

  expect(restarted).toEqual(["web"]);
  expect(report.actions.map(({ status }) => status)).toEqual(["denied", "done", "proposed", "unknown"]);
  expect(spotsOf(report)).toMatch(/traces\(\): It failed: .*Tempo is away/);
  expect(renderTerminal(report)).toMatch(/^Inconclusive/);
});

describe("text from logs and models", () => {
  const hostile =
    "\x1b]8;;http://evil.example\x07x\x1b[2J @channel <img src=x> [click](http://evil.example) `a` www.evil.example";
  const outsideCode = (markdown) => markdown.replace(/(?<!\\)(`+).+?(?<!`)\1(?!`)/g, "");

  it.each([
    [
      "a log",
      async () =>
        (await diagnoserOn({ "web.log": log((at) => (at > 150 ? `ERROR ${hostile}` : undefined)) })).diagnose(),
    ],
    [
      "a model",
      () => reportOn([JSON.stringify({ summary: `# ${hostile}`, suspects: [{ name: hostile, evidence: hostile }] })]),
    ],
    [
      "a model's table, list and code",
      async () => {
        const text = `- ${hostile}\n\n| ${hostile} | b |\n|-|-|\n| x\\|${hostile} | y |\n\n\`\`\`\n\`\`\n\`\`\``;
        return reportOn([JSON.stringify({ summary: "So.", answer: text, suspects: [{ name: hostile }] })]);
      },
    ],
  ])("brings no escape, link, mention or HTML from %s", async (_, make) => {
    const report = await make();
    const markdown = renderMarkdown(report);
    expect(JSON.stringify(report.suspects.at(-1))).toContain("@channel");
    expect(markdown).toContain("@channel");
    expect(outsideCode(markdown)).not.toMatch(/evil|@|<|^# /m);
    for (const text of [markdown, renderTerminal(report), JSON.stringify(report)]) {
      for (const control of ["\x1b", "\x07", "\\u001b"]) expect(text).not.toContain(control);
    }
  });
});
