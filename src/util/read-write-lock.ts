/**
 * Lets tools run side by side, or one alone. Calls are grouped before middleware and people can change them, so this
 * is what keeps a read that was turned into a write from overlapping its neighbours.
 */
export class ReadWriteLock {
  #holders = 0;
  #isExclusive = false;
  readonly #waiting: { alone: boolean; admit(): void }[] = [];

  /** Takes the lock in the order of asking. It returns a promise only if the caller has to wait. */
  acquire(alone: boolean): Promise<void> | undefined {
    if (this.#waiting.length === 0 && this.#take(alone)) return undefined;
    return new Promise((admit) => this.#waiting.push({ alone, admit }));
  }

  release(): void {
    this.#holders -= 1;
    while (this.#waiting[0] && this.#take(this.#waiting[0].alone)) this.#waiting.shift()?.admit();
  }

  async pass<Result>(alone: boolean, work: () => Promise<Result>): Promise<Result> {
    await this.acquire(alone);
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  #take(alone: boolean): boolean {
    if (this.#holders > 0 && (alone || this.#isExclusive)) return false;
    this.#holders += 1;
    this.#isExclusive = alone;
    return true;
  }
}
