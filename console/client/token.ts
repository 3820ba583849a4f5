import { splitToken } from "../state/route.js";

/** Not the tab's storage, because each link from a chat opens a new tab. */
const KEY = "oncall-token";

/** The token that the address hands over, which is taken out of it, or else the one that was kept. */
export function takeToken(): string | undefined {
  const { token, hash } = splitToken(location.hash);
  if (token !== undefined) history.replaceState(history.state, "", hash);
  return token || (withStorage((storage) => storage.getItem(KEY)) ?? undefined);
}

export function keepToken(token: string | undefined): void {
  withStorage((storage) => (token ? storage.setItem(KEY, token) : storage.removeItem(KEY)));
}

/** A browser may refuse all storage. The token then lasts as long as the page. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
