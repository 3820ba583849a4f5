/** What a digest may take up, its notice included. */
export interface Room {
  maxChars: number;
  maxLines: number;
  /** The sentence that tells how to read what was left out. */
  howToRead: string;
}

/** A stream is held whole up to this size, to find its shape. A longer one is read as a log. */
export const MAX_HELD_CHARS = 8_000_000;
