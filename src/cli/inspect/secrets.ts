import { layersOf, readLayer } from "../../models/secret-files.js";
import { isSteering, nameOf, originsOf, readSecret } from "../../models/secrets.js";
import type { Settings } from "../../settings/load.js";
import { secretsIn } from "../../settings/secrets.js";
import type { CheckResult } from "../../sources/source.js";
import { messageOf } from "../../util/errors.js";

/** Says where each secret came from. It runs last, to include those that the other checks have read, such as the model's key. */
export function checkSecrets(settings: Settings, env: NodeJS.ProcessEnv = process.env): CheckResult[] {
  const named = secretsIn(settings);
  // Only a warning, since it may be one that this machine never needs, such as a token of the service.
  const missing = named.flatMap(({ key, secret }) =>
    attempt("warn", () => {
      readSecret(secret, env, key);
      return [];
    }),
  );
  const found = [...originsOf(env)].map(([name, from]): CheckResult => {
    const keys = named.filter(({ secret }) => nameOf(secret) === name).map(({ key }) => key);
    const subject = from === name ? keys.join(", ") : `${name}${keys.length > 0 ? ` (${keys.join(", ")})` : ""}`;
    return ["ok", `${subject} comes from ${from}.`];
  });
  const files = layersOf(env).flatMap((layer) =>
    attempt("FAIL", () => {
      const { values, problem } = readLayer(layer);
      if (problem) return [["warn", problem]];
      const ignored = Object.keys(values).filter(
        (name) => isSteering(name) && !env[name] && originsOf(env).get(name) !== layer.path,
      );
      const advice = "which oncall does not take from there. Use the environment or the config for that.";
      return ignored.length > 0 ? [["warn", `${layer.path} sets ${ignored.join(", ")}, ${advice}`]] : [];
    }),
  );
  // A file that cannot be used is told of once, and not for each secret that it might hold.
  return [...files, ...found, ...missing.filter(([, text]) => !files.some(([, problem]) => problem === text))];
}

function attempt(status: CheckResult[0], check: () => CheckResult[]): CheckResult[] {
  try {
    return check();
  } catch (error) {
    return [[status, messageOf(error)]];
  }
}
