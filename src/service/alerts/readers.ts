import { readSecret, type Secret } from "../../models/secrets.js";
import type { WebhookSettings } from "../../settings/webhooks.js";
import { atEachUse, hmacOf, isRecent, isSameSecret } from "../signatures.js";
import { readAlertmanager } from "./alertmanager.js";
import { type Delivery, type Reading, type Refusal, refuse, type Sender } from "./delivery.js";
import { readPagerDuty } from "./pagerduty.js";

/** Authenticates a delivery, and only then reads it. The caller limits the body's size. */
export type Reader = (delivery: Delivery, now?: number) => Reading;

const ORIGIN = /^[\w.-]{0,64}$/;
const BAD_ORIGIN = "The URL's last part names the sender. Use up to 64 letters, digits, dots, dashes and underscores.";

/**
 * A reader for each sender. One that has no credentials of its own in `settings` must pass `fallback`, the verifier of the
 * service's own tokens.
 */
export function createReaders(
  settings: WebhookSettings,
  env: NodeJS.ProcessEnv,
  fallback: Verifier,
): Record<Sender, Reader> {
  const verifiersOf = (sender: "alertmanager" | "grafana"): Verifier[] => {
    const { hmac, ...credentials }: NonNullable<WebhookSettings["grafana"]> = settings[sender] ?? {};
    const read = (secret: Secret) => readSecret(secret, env, `webhooks.${sender}`);
    const byLogin = loginVerifierFor(credentials, read);
    const own = [
      ...(byLogin ? [byLogin] : []),
      ...(hmac ? [grafanaVerifier(read(hmac.secret), hmac.header, hmac.timestampHeader)] : []),
    ];
    return own.length > 0 ? own : [fallback];
  };
  const pagerDuty = () => {
    const secrets = settings.pagerduty?.signingSecrets.map((secret) => readSecret(secret, env, "webhooks.pagerduty"));
    return [secrets ? pagerDutyVerifier(secrets) : fallback];
  };
  const readerOf = (sender: "alertmanager" | "grafana") =>
    authenticated(
      () => verifiersOf(sender),
      (delivery) => readAlertmanager(delivery, sender),
    );
  return {
    alertmanager: readerOf("alertmanager"),
    grafana: readerOf("grafana"),
    pagerduty: authenticated(pagerDuty, readPagerDuty),
  };
}

/** Lets `read` see only a delivery that passes all verifiers. They are made for each one, from the secrets of that moment. */
export function authenticated<Result>(
  makeVerifiers: () => Verifier[],
  read: (delivery: Delivery, now: number) => Result,
) {
  const verifiers = atEachUse(makeVerifiers);
  return (delivery: Delivery, now = Date.now()): Result | Refusal => {
    const problem = verifiers()
      .map((verify) => verify(delivery, now))
      .find(Boolean);
    if (problem) return refuse(401, problem);
    return ORIGIN.test(delivery.origin ?? "") ? read(delivery, now) : refuse(400, BAD_ORIGIN);
  };
}

/** Says what is wrong with a delivery's proof of its sender, or nothing. */
export type Verifier = (delivery: Delivery, now: number) => string | undefined;

/** The verifier of a sender's bearer token or basic login, if its settings have either. */
export function loginVerifierFor(
  { bearerToken, basicAuth }: NonNullable<WebhookSettings["alertmanager"]>,
  read: (secret: Secret) => string,
): Verifier | undefined {
  const token = bearerToken && read(bearerToken);
  const login = basicAuth && `${basicAuth.username}:${read(basicAuth.password)}`;
  return token || login ? loginVerifier({ token, login }) : undefined;
}

/** Lets in the bearer `token`, and the basic `login` (`user:password`), whichever are given. */
export function loginVerifier({ token, login }: { token?: string | undefined; login?: string | undefined }): Verifier {
  const accepted = new Map([
    ["bearer", token],
    ["basic", login && Buffer.from(login).toString("base64")],
  ]);
  const wanted = [token && "bearer token", login && "user name and password"].filter(Boolean).join(" or ");
  return ({ headers }) => {
    const [, scheme = "", given = ""] = /^(\w+) +(.*)$/.exec(headers.get("authorization") ?? "") ?? [];
    const expected = accepted.get(scheme.toLowerCase());
    if (expected && isSameSecret(given, expected)) return undefined;
    return `The Authorization header is ${headers.has("authorization") ? "wrong" : "missing"}. Send this webhook's ${wanted}.`;
  };
}

function grafanaVerifier(secret: string, header: string, timestampHeader: string | undefined): Verifier {
  return ({ headers, body }, now) => {
    const missing = [header, timestampHeader].find((name) => name && !headers.get(name));
    if (missing) return `The ${missing} header is missing. Set it in the contact point's HMAC signature.`;
    const timestamp = timestampHeader && headers.get(timestampHeader);
    if (!isSameSecret(headers.get(header) ?? "", hmacOf(secret, timestamp ? `${timestamp}:` : "", body))) {
      return `The ${header} header is wrong. Give both sides the same secret and timestamp header.`;
    }
    if (timestamp && !isRecent(timestamp, now)) return `${timestampHeader} is over 5 minutes off. Check both clocks.`;
    return undefined;
  };
}

/** PagerDuty sends several signatures while it rotates a secret, and one match is enough. */
function pagerDutyVerifier(secrets: readonly string[]): Verifier {
  return ({ headers, body }) => {
    const given = headers.get("x-pagerduty-signature")?.split(",");
    if (!given) return "The X-PagerDuty-Signature header is missing. Send from a V3 webhook subscription.";
    const expected = secrets.map((secret) => `v1=${hmacOf(secret, body)}`);
    const matches = given.some((signature) => expected.some((own) => isSameSecret(signature.trim(), own)));
    return matches ? undefined : "The X-PagerDuty-Signature header is wrong. Add this subscription's signing secret.";
  };
}
