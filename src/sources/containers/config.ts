import type { RequestOptions } from "node:http";
import { z } from "zod";
import { UserFixableError } from "../../util/errors.js";
import { timeoutSchema } from "../shared/backend.js";

export const SOCKET_FORM = "the path of a socket, unix://PATH or tcp://HOST:PORT";

/** Takes the spellings of `DOCKER_HOST` that need neither TLS nor SSH. */
export function parseSocket(text: string): RequestOptions | undefined {
  const path = text.replace(/^unix:\/\//, "");
  if (path.startsWith("/")) return { socketPath: path };
  const [, host, port] = /^tcp:\/\/([\w.-]+|\[[\da-f:]+\]):(\d{1,5})\/?$/i.exec(text) ?? [];
  return host && Number(port) < 65_536 ? { host: host.replace(/[[\]]/g, ""), port } : undefined;
}

export function defaultSocket({ DOCKER_HOST, DOCKER_TLS_VERIFY }: NodeJS.ProcessEnv): string {
  const socket = DOCKER_HOST || "/var/run/docker.sock";
  if (parseSocket(socket) && !(DOCKER_TLS_VERIFY && socket.startsWith("tcp:"))) return socket;
  throw new UserFixableError(
    `DOCKER_HOST cannot be used, as SSH and TLS are not supported. Set containers.socket to ${SOCKET_FORM}.`,
  );
}

export const containersSchema = z.strictObject({
  /** As `DOCKER_HOST` has it, or a plain path. */
  socket: z.string().trim().refine(parseSocket, `must be ${SOCKET_FORM}`).optional(),
  /** The environment variables whose values `container_inspect` shows. */
  showEnv: z.array(z.string().regex(/^[^=*\s]+$/, "must be the whole name of a variable")).optional(),
  /** For each request. A restart also gets the container's own time to stop. */
  timeoutMs: timeoutSchema,
});
