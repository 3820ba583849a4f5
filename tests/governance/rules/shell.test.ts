import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { bash, decide, matches } from "./fixtures.js";

const admits = (rules, command) => matches(rules, bash, { command }).admits;
const restricts = (rules, command) => matches(rules, bash, { command }).restricts;

describe("an admitting rule for git *", () => {
  it.each([
    "git",
    "git  log",
    "git\tlog",
    "git status && git log",
    'git commit -m "a && b"',
    'git commit -m "one\ntwo"',
    "# look first\ngit log",
    "git log 2>&1",
    "git log 2>/dev/null",
    "git show $(git rev-parse HEAD)",
    'git log "$BRANCH" -- *.ts',
    "if git diff --quiet; then git log; fi",
    "for b in one two; do git log $b; done",
    "git apply <<'END'\n$(touch x)\nEND",
  ])("admits %j", (line) => expect(admits("Bash(git *)", line)).toBe(true));

  it.each([
    "gitk",
    "",
    "git status && touch x",
    "git status\ntouch x",
    "git status & touch x",
    "git log | tee x",
    "git log $(touch x)",
    "git log `touch x`",
    'git log "$(touch x)"',
    "git diff <(touch x)",
    `git log \${X:-$(touch x)}`,
    "git apply <<END\n$(touch x)\nEND",
    "git apply <<< $(touch x)",
    "git log > x",
    "git log >& x",
    "{ git log; } >> x",
    "git apply < x",
    "PAGER=less git log",
    "PATH=/tmp; git log",
    "for PATH in /tmp; do git log; done",
    `git log \${PATH:=/tmp}`,
    `git log \${x@P}`,
    "git log $((x))",
    "git() { git; }; git",
    "$GIT log",
    "gi? log",
    "'git log'",
    "sudo git log",
    "/tmp/git log",
    "git log 'unclosed",
    "git log $(git show",
    "git log &&",
    "git log\u0000",
  ])("does not admit %j", (line) => expect(admits("Bash(git *)", line)).toBe(false));
});

describe("a restricting rule for git push *", () => {
  it.each([
    "git push",
    "cd app && git push",
    "git -C app push",
    "git --no-pager -c a=b push origin",
    "LANG=C git push",
    "env git push",
    "env -i A=b git push",
    "env -S 'git push'",
    "# publish\ngit push",
    "sudo -u deploy nohup timeout -s KILL 5s git push",
    "time git push",
    "command git push",
    "/usr/bin/env /usr/bin/git push",
    "flock /tmp/lock git push",
    "echo push | xargs git",
    "echo push | xargs -I{} git {} origin",
    "find . -name .git -execdir git push ';'",
    "bash -c 'cd app; git push'",
    "sudo sh -ec \"bash -lc 'git push'\"",
    "su deploy -c 'git push'",
    'bash -c "git log $X"',
    "eval git 'push origin'",
    "bash <<END\ngit push\nEND",
    "cat script | sh",
    "(git push) > x",
    "echo $(git push)",
    "x=$(git push)",
    "cat <<END\n`git push`\nEND",
    "case a in a) git push;; esac",
    "f() { git push; }",
    "g\\it 'pu'\"sh\"",
    "git \\\n push",
    "git $'\\x70ush'",
    "git $VERB",
    "git pu$REST",
    "git {push,origin}",
    "git pus?",
    "git $EMPTY push",
    "$GIT push",
    "git log 'unclosed",
  ])("matches %j", (line) => expect(restricts("Bash(git push *)", line)).toBe(true));

  it.each([
    "git log",
    "git pushy",
    "git log push",
    "git log $BRANCH *.ts",
    "git -C app log push",
    "echo git push",
    "sudo echo git push",
    "git commit -m 'git push'",
    "bash -c 'git log'",
    "bash deploy.sh",
    "cat <<'END'\n$(git push)\nEND",
    "[ -f x ] && git log",
    "git log # git push",
    "git log > push",
  ])("leaves %j alone", (line) => expect(restricts("Bash(git push *)", line)).toBe(false));
});

it("admits a chain whose commands match different rules", () => {
  const rules = ["Bash(git *)", "Bash(head *)"];
  expect(admits(rules, "git log | head -5")).toBe(true);
  expect(admits(rules, "git log | tail -5")).toBe(false);
});

it("admits a hidden word only where a star covers it", () => {
  expect(admits("Bash(git log *)", "git $VERB")).toBe(false);
  expect(admits("Bash(git log main)", "git log main $MORE")).toBe(false);
  expect(admits("Bash(git log *)", "git -C app log")).toBe(false);
});

it("looks through options between the later words of a restricting rule", () => {
  expect(restricts("Bash(kubectl delete pod *)", "kubectl -n shop delete --wait=false pod web")).toBe(true);
  expect(restricts("Bash(kubectl delete pod *)", "kubectl -n shop get pod delete")).toBe(false);
  expect(restricts("Bash(git push * --force *)", "git push --force")).toBe(true);
});

it("takes an assignment that the rule spells out as a condition", () => {
  const rule = "Bash(LANG=C git *)";
  expect(matches(rule, bash, { command: "LANG=C git log" })).toEqual({ restricts: true, admits: true });
  expect(matches(rule, bash, { command: "export LANG=C; git log" })).toEqual({ restricts: true, admits: false });
  expect(matches(rule, bash, { command: "LANG=C A=b git log" })).toEqual({ restricts: true, admits: false });
  expect(matches(rule, bash, { command: "git log" })).toEqual({ restricts: false, admits: false });
});

it("tells the model what kept a line out", () => {
  expect(decide({ allow: ["Bash(git *)"] }, bash, { command: "git log > x" }).reason).toContain("redirection");
  expect(decide({ deny: ["Bash(rm *)"] }, bash, { command: "ls 'x" }).reason).toContain("does not parse");
});

it.each([
  ["long", `git log ${"a".repeat(200_000)}`],
  ["full of substitutions", `git log ${"$(git log) ".repeat(101)}`],
  ["deep", `git log ${"$(git log ".repeat(50)}${")".repeat(50)}`],
])("treats a line too %s to look at as one that does not parse", (_, command) => {
  expect(matches("Bash(git *)", bash, { command })).toEqual({ restricts: true, admits: false });
});

it("finds a command wherever it is nested, and never admits the line", () => {
  const frames = [
    (inner) => `ls && ${inner}`,
    (inner) => `${inner} | ls`,
    (inner) => `( ${inner} )`,
    (inner) => `{ ${inner}; }`,
    (inner) => `ls "$( ${inner} )"`,
    (inner) => `ls <( ${inner} )`,
    (inner) => `if ls; then ${inner}; fi`,
    (inner) => `while ${inner}; do ls; done`,
  ];
  const property = fc.property(fc.array(fc.constantFrom(...frames), { maxLength: 6 }), (chosen) => {
    const around = (command) => chosen.reduce((inner, frame) => frame(inner), command);
    expect([restricts("Bash(rm *)", around("rm x")), admits("Bash(ls *)", around("rm x"))]).toEqual([true, false]);
    expect([restricts("Bash(rm *)", around("ls x")), admits("Bash(ls *)", around("ls x"))]).toEqual([false, true]);
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

it("restricts every line that the same rule would admit", () => {
  const token = fc.constantFrom(..."git|push|-C|a|$X|*|'|\"|;|&&|$(|)|`|\\|\n|>|#|A=b|sudo|<<E|{|}".split("|"));
  const line = fc.array(token, { maxLength: 6 }).map((tokens) => `git ${tokens.join(" ")}`);
  const rule = fc.constantFrom("Bash(git *)", "Bash(git push *)", "Bash(git * a)", "Bash(g*)", "Bash(git)");
  const property = fc.property(rule, line, (text, command) => !admits(text, command) || restricts(text, command));
  fc.assert(property, { seed: 2, numRuns: 1_000 });
});
