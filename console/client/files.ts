import { UPLOAD_LIMITS } from "../../src/service/uploads/limits.js";

/** The files of a drop. Those in a folder are named by their path, which may tell whose log each is. */
export async function droppedFiles({ items }: DataTransfer): Promise<File[]> {
  // The items are gone once the event is over, so they are all taken before the first wait.
  const dropped = [...items].map((item) => ({ file: item.getAsFile(), entry: item.webkitGetAsEntry() }));
  const files: File[] = [];
  for (const { file, entry } of dropped) {
    if (entry?.isDirectory) await collect(entry, files);
    else if (file) files.push(file);
  }
  return files;
}

/** It stops just past the limit, so that a huge folder is refused at once. */
async function collect(entry: FileSystemEntry, files: File[]): Promise<void> {
  if (files.length > UPLOAD_LIMITS.files || entry.name === ".git") return;
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    files.push(new File([file], entry.fullPath.slice(1), { lastModified: file.lastModified }));
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (some.length === 0) return;
    for (const child of some) await collect(child, files);
  }
}
