/** The parser takes a lone CR for part of a line, and a no-break space, as pasted from a web page, for a letter. */
export const plainYaml = (text: string): string => text.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ");
