/** Timers hold no more than this. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A timer may fire this long before the clock says that its time has come. */
export const TIMER_SLACK_MS = 5;

interface Bounds {
  signal?: AbortSignal | undefined;
  timeoutMs?: number;
  timeoutError?: () => Error;
}

/**
 * Runs `work` until it settles, `signal` aborts or the time is up, whichever is first. The signal that `work` gets
 * says so too, but nothing depends on `work` heeding it.
 */
export function within<Result>(
  { signal, timeoutMs = Number.POSITIVE_INFINITY, timeoutError }: Bounds,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  if (signal?.aborted) return Promise.reject(signal.reason);
  return new Promise((resolve, reject) => {
    // A timer and a controller, because Node 20 may collect an `AbortSignal.timeout` before it fires.
    const controller = timeoutMs <= LONGEST_TIMER_MS || !signal ? new AbortController() : undefined;
    const stop = (reason: unknown) => {
      disarm();
      reject(reason);
      controller?.abort(reason);
    };
    const onAbort = () => stop(signal?.reason);
    const timer = timeoutMs <= LONGEST_TIMER_MS ? setTimeout(() => stop(timeoutError?.()), timeoutMs) : undefined;
    const disarm = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
    };
    signal?.addEventListener("abort", onAbort);
    const fail = (error: unknown) => {
      disarm();
      reject(error);
    };
    const succeed = (result: Result) => {
      disarm();
      resolve(result);
    };
    try {
      Promise.resolve(work(controller?.signal ?? (signal as AbortSignal))).then(succeed, fail);
    } catch (error) {
      fail(error);
    }
  });
}
