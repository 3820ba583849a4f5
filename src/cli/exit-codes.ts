export const EXIT = {
  failure: 1,
  /** A flag, the config or an input is wrong. */
  usage: 2,
  findings: 3,
  /** The sources did not show enough to tell. */
  inconclusive: 4,
  interrupted: 130,
} as const;
