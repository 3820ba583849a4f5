import { type GivenVerdict, giveVerdict } from "../../diagnosis/memory/verdict.js";
import { describeVerdict } from "../../diagnosis/memory/wording.js";
import { oneLine } from "../../tools/display.js";
import { type StoreFlags, userName } from "../options.js";
import { print } from "../output.js";
import { withJournal } from "../setup.js";

export async function judgeThread(id: string, { config, by = userName(), ...given }: StoreFlags & GivenVerdict) {
  const verdict = await withJournal({ config }, (journal) => giveVerdict(journal, id, { ...given, by }));
  print([oneLine(`The diagnosis of ${verdict.judged?.suspect ?? "no suspect"} is ${describeVerdict(verdict)}`)]);
  if (verdict.verdict === "wrong" && !verdict.suspect) {
    print(["Once you know the true suspect, give the verdict again with --suspect."], process.stderr);
  }
}
