import { analyse } from "../../analysis/analyse.js";
import { judgeRecovery } from "../../diagnosis/recovery/judge.js";
import { digest } from "../../evidence/digest.js";
import { redact } from "../../evidence/redact.js";

const tasks = { analyse, digest, judgeRecovery, redact };

/** What a worker thread runs for `offload`. */
export default function work({ name, args }: { name: keyof typeof tasks; args: unknown[] }): unknown {
  return Reflect.apply(tasks[name], undefined, args);
}
