import { once } from "node:events";
import { isIP } from "node:net";
import { type DetailedPeerCertificate as Certificate, checkServerIdentity, connect } from "node:tls";
import { formatTime, UNIT_MS } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import { formatDuration } from "../../tools/durations.js";
import { excerpt } from "../shared/format.js";
import type { Verdict } from "./network.js";

/** TLS errors that are not quoted, because the certificate's own dates and names say the same more exactly. */
const TOLD_OTHERWISE = ["CERT_HAS_EXPIRED", "CERT_NOT_YET_VALID", "ERR_TLS_CERT_ALTNAME_INVALID"];
const UNKNOWN_ISSUER = "its issuer is unknown here, or the server does not send the intermediate certificate";
const DISTRUST: Readonly<Record<string, string>> = {
  DEPTH_ZERO_SELF_SIGNED_CERT: "it is self-signed",
  SELF_SIGNED_CERT_IN_CHAIN: "its root is not trusted here",
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNKNOWN_ISSUER,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNKNOWN_ISSUER,
};

export async function checkCertificate(
  { host, port, name }: { host: string; port: number; name: string },
  signal: AbortSignal,
  trail: string[],
): Promise<Verdict> {
  // A bad certificate is what it is here to read, and it sends nothing over the connection.
  const servername = isIP(name) ? undefined : name.replace(/\.$/, "");
  const socket = connect({ host, port, servername, rejectUnauthorized: false });
  try {
    await once(socket, "secureConnect", { signal });
    const leaf = socket.getPeerCertificate(true);
    if (!leaf.raw) return { outcome: "failed", detail: "the server sent no certificate" };
    trail.push(
      `Subject ${nameOf(leaf.subject)}, issued by ${nameOf(leaf.issuer)}, valid from ${formatTime(Date.parse(leaf.valid_from))}`,
      `Names: ${excerpt(leaf.subjectaltname ?? "none", 600)}`,
    );
    return judge(leaf, name, socket.authorized ? undefined : String(socket.authorizationError));
  } finally {
    socket.destroy();
  }
}

function judge(leaf: Certificate, name: string, refusal: string | undefined): Verdict {
  const chain = [leaf];
  for (let next = leaf.issuerCertificate; next && !chain.includes(next); next = next.issuerCertificate)
    chain.push(next);

  const whose = (one: Certificate) =>
    one === leaf ? "the certificate" : `the issuer's certificate ${nameOf(one.subject)}`;
  // A server may send an old issuer that verification does without.
  const relevant = refusal ? chain : [leaf];
  const problems = relevant.flatMap((one) => {
    const problem = findDateProblem(one);
    return problem ? `${whose(one)} ${problem}` : [];
  });
  if (checkServerIdentity(name, leaf)) problems.push(`the certificate is not valid for ${name}`);
  if (refusal && !TOLD_OTHERWISE.includes(refusal)) {
    problems.push(`the certificate is not trusted${DISTRUST[refusal] ? `: ${DISTRUST[refusal]}` : ""} (${refusal})`);
  }
  if (refusal && refusal !== "ERR_TLS_CERT_ALTNAME_INVALID" && problems.length === 0) problems.push(refusal);

  const expiring = chain.filter((one) => endOf(one) > Date.now() && endOf(one) <= endOf(leaf));
  const expiries = expiring.map((one) => {
    return `${whose(one)} expires ${formatTime(endOf(one))}, ${formatDays(endOf(one) - Date.now())} left`;
  });
  const detail = [...problems, ...expiries].join("; ");
  return { outcome: problems.length > 0 ? "failed" : "passed", detail, isExpiring: isRenewalDue(leaf) };
}

/** Some certificates live for only a day, so the share of its life that is left counts too. */
function isRenewalDue(leaf: Certificate): boolean {
  const life = endOf(leaf) - Date.parse(leaf.valid_from);
  return endOf(leaf) - Date.now() < Math.min(14 * UNIT_MS.d, life / 10);
}

function findDateProblem(certificate: Certificate): string | undefined {
  const [start, end, now] = [Date.parse(certificate.valid_from), endOf(certificate), Date.now()];
  if (end <= now) return `expired ${formatTime(end)}, ${formatDays(now - end)} ago`;
  return start > now ? `is not valid until ${formatTime(start)}` : undefined;
}

const endOf = (certificate: Certificate) => Date.parse(certificate.valid_to);

const formatDays = (ms: number) => (ms < UNIT_MS.d ? formatDuration(ms) : countOf(Math.floor(ms / UNIT_MS.d), "day"));

const nameOf = (party: Certificate["subject"] | undefined) =>
  JSON.stringify(excerpt(String(party?.CN ?? party?.O ?? ""), 100));
