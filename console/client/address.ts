import { beneath, hashOf, isDialog, type Route, routeOf } from "../state/route.js";

/** What each entry of the tab's history remembers, so that it outlasts a reload. */
interface Visit {
  /** How many steps back the page beneath this dialog is. Zero if there is no dialog, or a link led straight to it. */
  depth: number;
}

const listeners = new Set<() => void>();
const visit = (): Visit | null => history.state;

function tell(): void {
  for (const listener of listeners) listener();
}

/** Keeps track of the tab's history. Call it once, before the page is rendered. */
export function watchAddress(): void {
  if (!visit()) history.replaceState({ depth: 0 }, "");
  let depth = visit()?.depth ?? 0;
  addEventListener("hashchange", ({ oldURL }) => {
    // Back and Forward lead to entries that have their depth already.
    if (!visit()) {
      const [from, to] = [routeOf(new URL(oldURL).hash), routeOf(location.hash)];
      const isOnTop = isDialog(to) && hashOf(beneath(from)) === hashOf(beneath(to));
      history.replaceState({ depth: !isOnTop ? 0 : !isDialog(from) ? 1 : depth && depth + 1 }, "");
    }
    depth = visit()?.depth ?? 0;
    tell();
  });
}

/** Calls `listener` at each change of the address, until the returned function is called. */
export function onAddress(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Goes to `route` as a link does. */
export const goToRoute = (route: Route): void => location.assign(hashOf(route));

/** Changes the address without a step for Back, as for a filter or a tab. */
export function replaceRoute(route: Route): void {
  history.replaceState(visit(), "", hashOf(route));
  tell();
}

/** Goes back to the page that opened the dialog, so that opening and closing it leaves no step for Back. */
export function closeDialog(): void {
  const route = routeOf(location.hash);
  if (!isDialog(route)) return;
  const depth = visit()?.depth;
  if (depth) history.go(-depth);
  else replaceRoute(beneath(route));
}
