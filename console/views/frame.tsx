import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { onAddress } from "../client/address.js";
import { type Route, routeOf } from "../state/route.js";
import { Icon, Problem } from "./parts.js";
import { ZoneSwitch } from "./zone.js";

/** What the address says now. No view keeps a copy of it. */
export function useRoute(): Route {
  const [, renew] = useState({});
  useLayoutEffect(() => onAddress(() => renew({})), []);
  const { hash } = location;
  return useMemo(() => routeOf(hash), [hash]);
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
          <div class="muted corner">{corner}</div>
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
