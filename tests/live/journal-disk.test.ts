import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { openJournal } from "../../src/journal.js";
import { open, writeUntilFull } from "../journal/support.js";

function asRoot(...command) {
  const [program, ...args] = process.getuid() === 0 ? command : ["sudo", "-n", ...command];
  execFileSync(program, args);
}

/** A folder that is a small file system of its own. */
function mountDisk(options) {
  const folder = mkdtempSync(join(tmpdir(), "oncall-disk-"));
  asRoot("mount", "-t", "tmpfs", "-o", options, "tmpfs", folder);
  onTestFinished(() => {
    asRoot("umount", "--lazy", folder);
    rmSync(folder, { recursive: true });
  });
  return folder;
}

/** Fills the disk up to its last `kib`, and returns what frees it again. */
function fill(folder, kib) {
  const { bavail, bsize } = statfsSync(folder);
  writeFileSync(join(folder, "ballast"), Buffer.alloc(bavail * bsize - kib * 1_024));
  return () => rmSync(join(folder, "ballast"));
}

// The sizes are apart by less than a commit, so that the disk fills at each kind of entry.
it.each(Array.from({ length: 12 }, (_, step) => 400 + step * 16))(
  "runs no write unrecorded on a disk with %i KiB left",
  async (kib) => {
    const folder = mountDisk("size=4m");
    const journal = await open(join(folder, "oncall.db"));
    await writeUntilFull(journal, fill(folder, kib));
  },
);

it("says that the disk is full when a journal cannot be created, and creates it later", async () => {
  const folder = mountDisk("size=1m");
  const makeRoom = fill(folder, 0);
  await expect(openJournal(join(folder, "oncall.db"))).rejects.toThrow("the disk is full");
  makeRoom();
  expect((await (await open(join(folder, "oncall.db"))).threads()).threads).toEqual([]);
});

it("names a folder that cannot be written to", async () => {
  const file = join(mountDisk("ro,size=1m"), "oncall.db");
  await expect(openJournal(file)).rejects.toThrow(`${file} cannot be opened for writing`);
});
