/** An output as an export holds it. */
export function unpack(base64: string): Promise<Blob> {
  const packed = atob(base64);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).blob();
}
