/**
 * Runs `work` with a signal of its own, which aborts with `parent` or, after `ms`, with the error of `onTimeout`.
 * Rejects at that moment even if `work` goes on. The signal never aborts once this has settled.
 */
export async function withDeadline<Result>(
  { ms, parent, onTimeout }: { ms: number; parent?: AbortSignal | undefined; onTimeout(): Error },
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  parent?.throwIfAborted();
  const controller = new AbortController();
  const { signal } = controller;
  const follow = () => controller.abort(parent?.reason);
  const timer = setTimeout(() => controller.abort(onTimeout()), ms);
  parent?.addEventListener("abort", follow);
  try {
    return await new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      work(signal).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener("abort", follow);
  }
}
