import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { type Route, routeOf } from "../state/route.js";
import { Icon, Problem } from "./parts.js";
import { ZoneSwitch } from "./zone.js";

export function useRoute(): Route {
  const [route, setRoute] = useState(() => routeOf(location.hash));
  useEffect(() => {
    const update = () => setRoute(routeOf(location.hash));
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

/** The bar at the top, and below it the page or why that failed. */
export function Frame({ corner, children }: { corner?: ComponentChildren; children: ComponentChildren }) {
  const [error] = useErrorBoundary((error) => reportError(error));
  return (
    <>
      <header class="bar-top">
        <div>
          <a class="brand" href="#/">
            <Icon name="pulse" /> oncall
          </a>
          <ZoneSwitch />
          <div class="muted">{corner}</div>
        </div>
      </header>
      {error ? (
        <main>
          <Problem text={`This page failed (${error}). Reload it, or use: oncall threads show`} />
        </main>
      ) : (
        children
      )}
    </>
  );
}

export const Offline = ({ isLost }: { isLost: boolean }) => (
  <div class="offline" role="status">
    {isLost && "Connection lost, so this may be out of date. Reconnecting…"}
  </div>
);
