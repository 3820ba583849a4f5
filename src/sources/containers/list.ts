import { z } from "zod";
import { formatDuration } from "../../tools/durations.js";
import { firstOf, formatTable } from "../shared/format.js";
import type { Engine } from "./engine.js";

const MAX_ROWS = 1_000;

const Port = z.object({ PrivatePort: z.number(), PublicPort: z.number().optional(), Type: z.string() });

const Listed = z
  .object({
    Id: z.string(),
    Names: z.array(z.string()).nullish(),
    Image: z.string(),
    Created: z.number(),
    State: z.string(),
    Status: z.string(),
    Ports: z.array(Port).catch([]),
  })
  // A name with a second slash is what a linked container calls this one.
  .transform(({ Names, ...rest }) => ({
    ...rest,
    name: Names?.find((name) => /^\/[^/]+$/.test(name))?.slice(1) ?? "",
  }));

export type Listed = z.output<typeof Listed>;

/** Lists all containers, stopped ones too. */
export const listContainers = (engine: Engine, signal: AbortSignal) =>
  engine.get("/containers/json", { signal, query: { all: true } }, z.array(Listed));

/** Docker's status says "(unhealthy)". Podman's does not, so it is asked which ones are. */
export async function listWithHealth(engine: Engine, signal: AbortSignal): Promise<Listed[]> {
  const query = { filters: JSON.stringify({ health: ["unhealthy"] }) };
  const all = await listContainers(engine, signal);
  const unhealthy = new Set(
    (await engine.get("/containers/json", { signal, query }, z.array(Listed))).map(({ Id }) => Id),
  );
  return all.map((one) =>
    unhealthy.has(one.Id) && !one.Status.includes("(unhealthy)")
      ? { ...one, Status: `${one.Status} (unhealthy)` }
      : one,
  );
}

/** As `docker ps -a` prints it, less the command, which may hold a secret. */
export function formatList(containers: readonly Listed[]): string {
  if (containers.length === 0) return "There are no containers.";
  const [shown, more] = firstOf(containers, MAX_ROWS, "Narrow it with name.");
  const rows = shown.map(({ Id, Image, Created, Status, Ports, name }) => [
    Id.slice(0, 12),
    Image,
    `${formatDuration(Date.now() - Created * 1000)} ago`,
    Status,
    [...new Set(Ports.map(formatPort))].join(", "),
    name,
  ]);
  return [formatTable(["CONTAINER ID", "IMAGE", "CREATED", "STATUS", "PORTS", "NAMES"], rows), ...more].join("\n");
}

const formatPort = ({ PublicPort, PrivatePort, Type }: z.output<typeof Port>) =>
  `${PublicPort ? `${PublicPort}->` : ""}${PrivatePort}/${Type}`;
