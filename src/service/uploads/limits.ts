export const MB = 1_000_000;

/** Of one upload. The console checks the first two before it sends anything. */
export const UPLOAD_LIMITS = {
  files: 200,
  sentMb: 30,
  /** With its bundles unpacked. A run holds all of the text in memory. */
  unpackedFiles: 2_000,
  unpackedMb: 64,
};

/** Why these files cannot be sent as one upload. */
export function whyTooMuch(files: readonly { size: number }[]): string | undefined {
  const { files: most, sentMb } = UPLOAD_LIMITS;
  if (files.length > most)
    return `An upload takes up to ${most} files. Pack them into one .zip or .tar.gz, or give fewer.`;
  if (files.reduce((sum, { size }) => sum + size, 0) <= sentMb * MB) return undefined;
  return `An upload takes up to ${sentMb} MB. Compress the files, cut them to the time of the incident, or use oncall diagnose --from.`;
}
