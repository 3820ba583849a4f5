import { type Document, openDocument, type Source } from "../../analysis/document.js";
import { Ignorer } from "../../analysis/ignore.js";
import { buildModel, type SystemModel } from "../../analysis/model.js";
import type { Reading } from "../../analysis/readers/index.js";
import { readSections } from "../../analysis/readers/paste/index.js";
import type { Services } from "../../analysis/services.js";

export interface TableSource extends Source {
  isFile: boolean;
  /** When the text is some lines of a file: the number of each in that file, or 0 where it is not known. */
  lineNumbers?: number[] | undefined;
}

/** What the tables are made of. It is plain data, so that it can go to a worker. */
export interface Material {
  sources: TableSource[];
  services: Services;
  /** A time that has no year takes it from this one. */
  reference: number;
}

export interface Evidence {
  model: SystemModel;
  reference: number;
  read: { source: TableSource; document: Document; readings: Reading[] }[];
}

/** Reads the sources as the analysis does, but with no window and no rule of `ignore`, so that nothing is left out. */
export function readEvidence({ sources, services, reference }: Material): Evidence {
  const read = sources.map((source) => {
    const document = { ...openDocument(source), keepsFields: true };
    const readings = readSections(document, { since: reference });
    // A series needs no reference year, and would report that it has no value after the reference, so it is read again without.
    const isSeries = readings.some(({ series, logs, problem }) => series && problem && !logs);
    return { source, document, readings: isSeries ? readSections(document, {}) : readings };
  });
  const readings = read.flatMap(({ readings }) => readings);
  return { model: buildModel(readings, { since: 0 }, "", services, new Ignorer([])), reference, read };
}
