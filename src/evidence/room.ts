/** What a digest may take up, its notice included. */
export interface Room {
  maxChars: number;
  maxLines: number;
  /** The sentence that tells how to read what was left out. */
  howToRead: string;
}
