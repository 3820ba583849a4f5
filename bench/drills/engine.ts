import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { readProc } from "../../src/tools/servers/host/proc.js";
import { startPodman } from "../../tests/live/support/podman.js";
import { waitUntil } from "../../tests/live/support/programs.js";

/** Podman, with a `stop` that waits for what each ended container starts to tidy up, which would write to the folder again. */
export async function startEngine() {
  const podman = await startPodman();
  const isAlone = async () => {
    const commands = await Promise.all(readdirSync("/proc").map((pid) => readProc("/proc", pid, "cmdline")));
    return commands.filter((command) => command.includes(dirname(podman.socket))).length <= 1;
  };
  async function stop() {
    try {
      await podman.cli("rm", "--all", "--force", "--time", "0");
      await waitUntil("Podman to tidy up", isAlone);
    } finally {
      await podman.stop();
    }
  }
  return { ...podman, stop };
}
