import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Caller } from "../../src/service/api/schemas.js";
import { Api } from "../client/api.js";
import { keepToken, takeToken } from "../client/token.js";
import { Frame, Offline, useRoute } from "./frame.js";
import { Home } from "./home.js";
import { useLoaded, usePulse, useTitle } from "./hooks.js";
import { LiveThread } from "./live-thread.js";
import { Problem } from "./parts.js";

/** The console as the service serves it. */
export function App() {
  const [{ token, wasRefused }, setAccess] = useState(() => ({ token: takeToken(), wasRefused: false }));
  const signIn = (token: string | undefined) => setAccess({ token, wasRefused: false });
  function signOut(wasRefused: boolean): void {
    keepToken(undefined);
    setAccess({ token: undefined, wasRefused });
  }
  useLayoutEffect(() => {
    const take = () => location.hash.includes("token=") && signIn(takeToken());
    addEventListener("hashchange", take);
    return () => removeEventListener("hashchange", take);
  }, []);
  if (!token) return <SignIn wasRefused={wasRefused} onToken={signIn} />;
  return <Session key={token} token={token} signOut={signOut} />;
}

function Session({ token, signOut }: { token: string; signOut(wasRefused: boolean): void }) {
  const api = useMemo(() => new Api(token, () => signOut(true)), [token]);
  const route = useRoute();
  const [caller, setCaller] = useState<Caller>();
  const [attempt] = usePulse(caller ? undefined : 5_000);
  const { error } = useLoaded((signal) => api.get<Caller>("me", signal).then(setCaller), [attempt]);
  useEffect(() => caller && keepToken(token), [caller]);
  useLayoutEffect(() => void scrollTo(0, 0), [route.threadId]);

  const corner = (
    <>
      {caller && `${caller.name} · ${caller.role} `}
      <button type="button" class="quiet" onClick={() => signOut(false)}>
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
        <Home {...shared} />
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
