import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Caller } from "../../src/service/api/schemas.js";
import { Api } from "../client/api.js";
import { keepToken, keptToken, onKeptToken, takeToken } from "../client/token.js";
import { Frame, Offline, useRoute } from "./frame.js";
import { Home } from "./home.js";
import { useLoaded, usePulse, useTitle } from "./hooks.js";
import { LiveThread } from "./live-thread.js";
import { Problem } from "./parts.js";

interface Access {
  offered?: string | undefined;
  kept?: string | undefined;
  wasRefused?: boolean;
}

/** The console as the service serves it. */
export function App() {
  /** `offered` is from a link or the form. It takes the place of `kept` only once the service has accepted it. */
  const [access, setAccess] = useState<Access>(() => ({ offered: takeToken(), kept: keptToken() }));
  const offer = (offered: string) => setAccess(({ kept }) => ({ offered, kept }));
  useLayoutEffect(() => onKeptToken(() => setAccess({ kept: keptToken() })), []);
  useLayoutEffect(() => {
    function take(): void {
      const offered = takeToken();
      if (offered) offer(offered);
    }
    addEventListener("hashchange", take);
    return () => removeEventListener("hashchange", take);
  }, []);

  const token = access.offered ?? access.kept;
  if (!token) return <SignIn wasRefused={access.wasRefused ?? false} onToken={offer} />;
  function accept(): void {
    keepToken(token);
    setAccess({ kept: token });
  }
  function refuse(): void {
    if (keptToken() === token) keepToken(undefined);
    const unlessRefused = (one: string | undefined) => (one === token ? undefined : one);
    setAccess(({ offered, kept }) => ({
      offered: unlessRefused(offered),
      kept: unlessRefused(kept),
      wasRefused: true,
    }));
  }
  function signOut(): void {
    keepToken(undefined);
    setAccess({});
  }
  return <Session key={token} token={token} accept={accept} refuse={refuse} signOut={signOut} />;
}

function Session({
  token,
  accept,
  refuse,
  signOut,
}: { token: string } & Record<"accept" | "refuse" | "signOut", () => void>) {
  const api = useMemo(() => new Api(token, refuse), [token]);
  const route = useRoute();
  const [caller, setCaller] = useState<Caller>();
  const [attempt] = usePulse(caller ? undefined : 5_000);
  const { error } = useLoaded((signal) => api.get<Caller>("me", signal).then(setCaller), [attempt]);
  useEffect(() => caller && accept(), [caller]);
  useLayoutEffect(() => void scrollTo(0, 0), [route.threadId]);

  const corner = (
    <>
      {caller && (
        <span class="caller">
          {caller.name}
          <span class="role"> · {caller.role}</span>
        </span>
      )}
      <button type="button" class="quiet" onClick={signOut}>
        Sign out
      </button>
    </>
  );
  const shared = { api, mayAct: caller?.role === "approver" };
  return (
    <Frame corner={corner}>
      {!caller ? (
        <main>
          <Offline isLost={error !== undefined} />
          <Problem text={error} />
        </main>
      ) : route.threadId === undefined ? (
        <Home filters={route.filters ?? {}} {...shared} />
      ) : (
        <LiveThread key={route.threadId} threadId={route.threadId} route={route} {...shared} />
      )}
    </Frame>
  );
}

function SignIn({ wasRefused, onToken }: { wasRefused: boolean; onToken(token: string): void }) {
  const [typed, setTyped] = useState("");
  useTitle("Sign in");
  function submit(event: Event): void {
    event.preventDefault();
    onToken(typed.trim());
  }
  return (
    <Frame>
      <main class="sign-in">
        <h1>Sign in</h1>
        <form class="stack" onSubmit={submit}>
          <label for="token">Token</label>
          <input
            id="token"
            type="password"
            required
            pattern="\s*[!-~]+\s*"
            title="A token is one word of ASCII letters, digits and signs."
            autoComplete="current-password"
            value={typed}
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
          <Problem text={wasRefused ? "The service does not accept this token." : undefined} />
          <button type="submit" class="primary">
            Sign in
          </button>
        </form>
        <p class="muted">
          It is <code>ONCALL_TOKEN</code>, one that the config names, or the one that <code>oncall serve</code> printed
          as it started. This browser keeps it until you sign out.
        </p>
      </main>
    </Frame>
  );
}
