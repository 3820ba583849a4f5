import { basename, resolve } from "node:path";

export const MAX_COMMITS = 1_000;

/** Each folder under the name that the tools take: its last part, or its whole path if another folder ends alike. */
export function nameFolders(paths: readonly string[]): Map<string, string> {
  const folders = [...new Set(paths.map((path) => resolve(path)))];
  const shortName = (folder: string) => basename(folder.replace(/[\\/]?\.git$/, ""));
  const isShared = (folder: string) => folders.filter((other) => shortName(other) === shortName(folder)).length > 1;
  return new Map(folders.map((folder) => [isShared(folder) ? folder : shortName(folder), folder]));
}
