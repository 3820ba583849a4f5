import { z } from "zod";
import { readSecret, type Secret } from "../../models/secrets.js";
import type { WebhookSettings } from "../../settings/webhooks.js";
import { type Delivery, readJson, refuse } from "../alerts/delivery.js";
import { authenticated, loginVerifierFor, type Verifier } from "../alerts/readers.js";
import { fingerprint, hmacOf, isSameSecret } from "../signatures.js";
import { readArgoCd } from "./argocd.js";
import { readFlux } from "./flux.js";
import { readGitHub } from "./github.js";
import { readPlain } from "./plain.js";
import { ignore, type Reading } from "./report.js";

/** GitHub's and Flux's. Each holds `sha256=` and the HMAC of the body. */
const SIGNATURE_HEADERS = ["X-Hub-Signature-256", "X-Signature"];
const MAX_AHEAD_MS = 600_000;

/** Authenticates a delivery, and only then reads it. With no credentials in `settings`, it must pass `fallback`. */
export function createChangeReader(
  settings: WebhookSettings["changes"] = {},
  env: NodeJS.ProcessEnv,
  fallback: Verifier,
) {
  const { environments } = settings;
  const verifiers = () => [verifierOf(settings, env, fallback)];
  return authenticated(verifiers, (delivery, now): Reading => {
    const reading = readBySender(delivery, now);
    if (reading.type !== "change") return reading;
    const { id, environment, event } = reading;
    if (environment && environments?.every((name) => name.toLowerCase() !== environment.toLowerCase()))
      return ignore("Its environment is not in webhooks.changes.environments.");
    if (event.time > now + MAX_AHEAD_MS)
      return refuse(400, "Its time lies in the future. Check its zone, and both clocks.");
    return { ...reading, id: fingerprint(delivery.origin, id) };
  });
}

function verifierOf(
  settings: NonNullable<WebhookSettings["changes"]>,
  env: NodeJS.ProcessEnv,
  fallback: Verifier,
): Verifier {
  const read = (secret: Secret) => readSecret(secret, env, "webhooks.changes");
  const byLogin = loginVerifierFor(settings, read) ?? fallback;
  const secrets = (settings.signingSecrets ?? []).map(read);

  // Several senders share this route and none can do both, so either proof is enough.
  return (delivery, now) => {
    const header = SIGNATURE_HEADERS.find((name) => delivery.headers.has(name));
    if (!header) return byLogin(delivery, now);
    const given = delivery.headers.get(header) ?? "";
    if (secrets.some((secret) => isSameSecret(given, `sha256=${hmacOf(secret, delivery.body)}`))) return undefined;
    return (
      byLogin(delivery, now) &&
      `The ${header} header is wrong. Add the sender's secret to webhooks.changes.signingSecrets.`
    );
  };
}

function readBySender({ headers, body }: Delivery, now: number): Reading {
  const kind = headers.get("x-github-event");
  if (kind) return readGitHub(body, kind);
  return readJson(body, z.looseObject({}), "one event, as a JSON object", (fields) => {
    if ("involvedObject" in fields) return readFlux(body);
    return "argocd" in fields ? readArgoCd(body) : readPlain(body, now);
  });
}
