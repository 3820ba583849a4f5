import { z } from "zod";
import { escapeRegExp } from "../evidence/text.js";
import { keepRecent } from "../util/collections.js";
import { UserFixableError } from "../util/errors.js";
import { layersOf, readLayer, readSmallFile, whyNot } from "./secret-files.js";

const NAME_THE_SECRET =
  "must name a secret, not hold it. Write { env: NAME } for a variable, or { file: PATH } for a file";

// Only capitals are allowed, so that a key pasted in place of its name is refused here and never echoed as an unset variable.
const variableName = z
  .string()
  .regex(/^[A-Z_][A-Z0-9_]*$/, "must be the name of an environment variable, in capitals, such as MY_API_KEY");

/** Where a secret is. Exactly one of the two is set. */
export interface Secret {
  env?: string | undefined;
  file?: string | undefined;
}

const parsed = new WeakSet<object>();

/** Whether `secretSchema` made this value. Its shape would not tell, since an alert's labels may have an `env` too. */
export const isSecret = (value: unknown): value is Secret => parsed.has(value as object);

export const secretSchema = z
  .strictObject(
    { env: variableName.optional(), file: z.string().trim().min(1, "must be a path").optional() },
    { error: ({ code }) => (code === "invalid_type" ? NAME_THE_SECRET : undefined) },
  )
  .refine(({ env, file }) => (env === undefined) !== (file === undefined), "must have exactly one of env and file")
  .overwrite((secret) => {
    parsed.add(secret);
    return secret;
  });

/** A plain string, or a secret with an optional prefix such as `Bearer `. */
const valueSchema = z.union(
  [
    z.string(),
    z.number().transform(String),
    z.boolean().transform(String),
    secretSchema.extend({ prefix: z.string().optional() }),
  ],
  "must be text, or { env: NAME } or { file: PATH } for a secret",
);

export type ValueOrSecret = z.infer<typeof valueSchema>;

const SECRET_NAME = /(authorization|cookie|token|secret|passw(or)?d|(api|access|secret|private)[_-]?key)$/i;
const SECRET_VALUE = /^(Bearer |Basic |sk-|gh[ps]_|glsa_|xox[abp]-)\S{8}|:\/\/[^\s/:@]{0,200}:[^\s/@]{1,200}@/;

/** Headers or environment variables. Where the name or the value gives a secret away, it must be a reference. */
export const valuesSchema = z.record(z.string(), valueSchema).superRefine((values, context) => {
  for (const [name, value] of Object.entries(values)) {
    if (
      typeof value === "string" &&
      !/^(true|false|\d?)$/.test(value) &&
      (SECRET_NAME.test(name) || SECRET_VALUE.test(value))
    ) {
      context.addIssue({ code: "custom", path: [name], message: NAME_THE_SECRET });
    }
  }
});

/** Variables that say where a connection goes, whom it trusts, or what code runs. */
const STEERING =
  /_(BASE_URL|PROXY)$|^(NODE|LD|DYLD|SSL_CERT|NPM_CONFIG)_|_CA_BUNDLE$|^(PATH|HOME|BASH_ENV|PYTHONPATH|AZURE_OPENAI_ENDPOINT|ANTHROPIC_API_URL)$/i;

/** Whether a `.env` is kept from giving this variable, even when the config names it. */
export const isSteering = (name: string): boolean => STEERING.test(name);

/** The variable or the path, for messages. */
export const nameOf = ({ env, file }: Secret): string => env ?? file ?? "";

const originsByEnv = new WeakMap<NodeJS.ProcessEnv, Map<string, string>>();

/** Where each secret that has been read was last found, by its name. */
export function originsOf(env: NodeJS.ProcessEnv): Map<string, string> {
  const origins = originsByEnv.get(env) ?? new Map();
  originsByEnv.set(env, origins);
  return origins;
}

/**
 * The secret as it is now, and the file or "the environment" that gave it. Nothing is cached, so call it at each use.
 * Space and a line ending around the value are dropped, and an empty value counts as none.
 */
export function findSecret(
  secret: Secret,
  env: NodeJS.ProcessEnv,
  { dotenv = true } = {},
): { value: string; from: string } | undefined {
  const name = nameOf(secret);
  const found = (text: string | undefined, from: string) => {
    if (!text?.trim()) return undefined;
    originsOf(env).set(name, from);
    return { value: text.trim(), from };
  };
  if (secret.env === undefined) return found(readSecretFile(name), name);
  const layers = layersOf(env).filter(({ kind }) => kind !== ".env" || (dotenv && !isSteering(name)));
  return layers.reduce(
    (first, layer) => first ?? found(readLayer(layer).values[name], layer.path),
    found(env[name], "the environment"),
  );
}

/**
 * For a key that is about to go to its provider's own `baseUrl`. If the file that gave it also sets `variable` to another
 * address, which is not taken from there, the key is meant for that one.
 */
export function assertKeyIsFor(baseUrl: string, key: Secret, variable: string, env: NodeJS.ProcessEnv): void {
  const from = findSecret(key, env)?.from;
  const layer = layersOf(env).find(({ path }) => path === from);
  const meant = layer && readLayer(layer).values[variable]?.trim();
  if (!meant || URL.parse(meant)?.origin === new URL(baseUrl).origin) return;
  throw new UserFixableError(
    `${from} sets ${variable}, which is not taken from a file, so its ${nameOf(key)} would go to ${baseUrl}. Set ${variable} in the environment, or baseUrl under providers in the config.`,
  );
}

function readSecretFile(path: string): string {
  try {
    return readSmallFile(path);
  } catch (error) {
    throw new UserFixableError(
      `The secret's file ${path} cannot be read: ${whyNot(error)}. Check its path and its mode.`,
    );
  }
}

/** `findSecret` for a secret that `neededBy` cannot do without. */
export function readSecret(secret: Secret, env: NodeJS.ProcessEnv, neededBy: string): string {
  const found = findSecret(secret, env);
  if (found) return found.value;
  if (secret.env === undefined)
    throw new UserFixableError(`${neededBy} needs a secret in ${secret.file}, which is empty.`);
  throw new UserFixableError(`${neededBy} needs the environment variable ${secret.env}. ${howToSet(secret.env, env)}`);
}

function howToSet(name: string, env: NodeJS.ProcessEnv): string {
  const [first, ...others] = layersOf(env);
  if (!first) return "Set it and try again.";
  const notes = isSteering(name)
    ? ["A .env may not set it."]
    : others.flatMap((layer) => readLayer(layer).problem ?? []);
  return [`Set it, or put it in ${first.path}${isSteering(name) ? "" : " or a .env"}.`, ...notes].join(" ");
}

/** `values` with each reference replaced by what `read` gives for it. */
export function resolveValues(
  values: Record<string, ValueOrSecret>,
  read: (secret: Secret) => string,
): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).map(([name, value]) => [
      name,
      typeof value === "string" ? value : (value.prefix ?? "") + read(value),
    ]),
  );
}

/** An answer may quote a key that has just been replaced. */
const REMEMBERED_SECRETS = 64;

/** For a client that sends secrets in headers: `read` gives one as it is now, and `hide` masks those that were read. */
export function createKeyReader(env: NodeJS.ProcessEnv, neededBy: string) {
  const seen = new Set<string>();
  return {
    read(secret: Secret): string {
      const value = readSecret(secret, env, neededBy);
      // Checked here, because `fetch` quotes a header value that it refuses.
      if (!/^[ -~]+$/.test(value)) {
        throw new UserFixableError(
          `${nameOf(secret)} holds a line break or a character that is not ASCII. Copy the key again.`,
        );
      }
      keepRecent(seen, value, REMEMBERED_SECRETS);
      return value;
    },
    hide: (text: string): string => hideSecrets(text, [...seen]),
  };
}

/** Hides `secrets` in `text`, and the half-starred form in which providers echo a key. */
export function hideSecrets(text: string, secrets: readonly string[]): string {
  const hidden = secrets
    .toSorted((a, b) => b.length - a.length)
    .reduce((rest, secret) => {
      const literal = escapeRegExp(secret);
      // A stand-in key such as "x" must not be cut out of other words.
      return rest.replace(new RegExp(secret.length < 8 ? `(?<!\\w)${literal}(?!\\w)` : literal, "g"), "[hidden]");
    }, text);
  return hidden.replace(/[\w*-]+/g, (word) => (/\w-?\*{3}/.test(word) ? "[hidden]" : word));
}
