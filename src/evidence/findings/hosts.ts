import { cellOf, type Table } from "../tables/parse.js";
import type { Citation, Document } from "./document.js";

export interface Container {
  name: string;
  /** As Docker words it, such as "Up 2 hours (unhealthy)" or "Exited (1) 3 minutes ago". */
  status: string;
  quote: Citation;
}

export interface Disk {
  mount: string;
  usedPercent: number;
  quote: Citation;
}

/** Reads `docker ps` and `docker compose ps`. */
export function readContainers(tables: readonly Table[], document: Document): Container[] {
  return tables
    .filter(({ columns }) => columns.includes("IMAGE") && columns.includes("STATUS"))
    .flatMap((table) =>
      table.rows.map((row) => ({
        name: cellOf(table, row, "SERVICE") || cellOf(table, row, "NAMES") || cellOf(table, row, "NAME"),
        status: cellOf(table, row, "STATUS"),
        quote: document.cite(row.line),
      })),
    )
    .filter((container) => container.name !== "");
}

/** Reads `df`, of blocks or of inodes. */
export function readDisks(document: Document): Disk[] {
  if (!document.lines.slice(0, 3).some((line) => /^Filesystem .* Mounted on/.test(line))) return [];
  return document.lines.flatMap((line, index): Disk | [] => {
    const [, percent, mount] = /\s(\d{1,3})% +(\/.*)/.exec(line) ?? [];
    // A mounted image is full by design.
    if (!mount || /^(?:\/dev\/(?:loop|sr)|squashfs|devfs)/.test(line)) return [];
    return { mount, usedPercent: Number(percent), quote: document.cite(index + 1) };
  });
}
