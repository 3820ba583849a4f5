import { splitToken } from "../state/route.js";
import { withStorage } from "./storage.js";

/** Not the tab's storage, because each link from a chat opens a new tab. */
const KEY = "oncall-token";

/** The token that the address hands over, which is taken out of it. */
export function takeToken(): string | undefined {
  const { token, hash } = splitToken(location.hash);
  if (token !== undefined) history.replaceState(history.state, "", hash);
  return token || undefined;
}

export const keptToken = (): string | undefined => withStorage((storage) => storage.getItem(KEY)) ?? undefined;

export function keepToken(token: string | undefined): void {
  withStorage((storage) => (token ? storage.setItem(KEY, token) : storage.removeItem(KEY)));
}

/** Calls `listener` when another tab has signed in or out, until the returned function is called. */
export function onKeptToken(listener: () => void): () => void {
  const controller = new AbortController();
  const { signal } = controller;
  addEventListener("storage", ({ key }) => (key === KEY || key === null) && listener(), { signal });
  // A page that Back brings out of the browser's cache has heard nothing meanwhile.
  addEventListener("pageshow", ({ persisted }) => persisted && listener(), { signal });
  return () => controller.abort();
}
