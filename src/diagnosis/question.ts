/** It stands apart from requests.ts, which needs Node, because the console keeps to it too. */
export const MAX_QUESTION_CHARS = 10_000;
