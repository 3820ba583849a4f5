import { keepRecent } from "../../../util/collections.js";
import { UserFixableError } from "../../../util/errors.js";
import { proxiedFetch } from "../../../util/proxy.js";
import { type HttpServer, hasAuthorizationHeader, usesClientCredentials } from "../config.js";
import { explainOAuthError, fetchInTime, QUIET } from "./sdk.js";
import { readLogin, withLock, writeLogin } from "./store.js";

/** A server may quote a token that has just been replaced. */
const HIDDEN_TOKENS = 8;
/** Some servers end the whole login when they are shown a token that has expired. */
const RENEW_EARLY_MS = 2_000;

/** Puts an OAuth token on the requests to one server, and gets a new one when the server refuses it. */
export class Authorizer {
  readonly #seen = new Set<string>();
  /** The token from client credentials. A login's token is read from its file, which another process may renew. */
  #token: string | undefined;
  #renewing: Promise<void> | undefined;

  constructor(
    private readonly name: string,
    private readonly server: HttpServer,
    /** `server` with its secrets as they are now. */
    private readonly reread: () => HttpServer,
  ) {}

  /** An error with a `kind` means that the server did not run the request. */
  readonly fetch = async (url: string | URL, given: RequestInit = {}): Promise<Response> => {
    const init = { ...given, headers: this.#withRotated(new Headers(given.headers)) };
    if (hasAuthorizationHeader(this.server)) return proxiedFetch(url, init);
    const send = (token: string | undefined) => {
      const headers = new Headers(init.headers);
      if (token) headers.set("authorization", `Bearer ${token}`);
      return proxiedFetch(url, { ...init, headers });
    };
    const first = await this.#current();
    if (first.isExpired && init.method !== "DELETE") await this.#renew(first.token);
    const { token } = first.isExpired ? await this.#current() : first;
    let response = await send(token);
    const wantsOAuth = token || usesClientCredentials(this.server) || /^bearer\b/i.test(challengeOf(response));
    // The end of a session is not worth a new token.
    if (response.status === 401 && wantsOAuth && init.method !== "DELETE") {
      await response.body?.cancel();
      await this.#renew(token, response);
      response = await send((await this.#current()).token);
    }
    const problem = wantsOAuth && this.#problemOf(response);
    if (!problem) return response;
    await response.body?.cancel();
    throw new UserFixableError(problem);
  };

  hide(text: string): string {
    return [...this.#seen].reduce((rest, token) => rest.replaceAll(token, "[OAuth token]"), text);
  }

  /** A transport keeps the headers that it was opened with. None is added, in case it left one out on purpose. */
  #withRotated(headers: Headers): Headers {
    const now = this.reread();
    if (now === this.server) return headers;
    for (const [name, value] of Object.entries(now.headers ?? {})) if (headers.has(name)) headers.set(name, value);
    return headers;
  }

  get #fix(): string {
    return usesClientCredentials(this.server) ? 'check the client in "oauth"' : `run oncall login ${this.name}`;
  }

  #problemOf(response: Response): string | undefined {
    const challenge = challengeOf(response);
    if (response.status === 401) return `HTTP 401: it refuses a new OAuth token; ${this.#fix}`;
    if (response.status !== 403 || !challenge.includes("insufficient_scope")) return undefined;
    const scope = /\bscope="([^"]{1,200})"/.exec(challenge)?.[1];
    return `HTTP 403: the token lacks ${scope ? `the scope "${scope}"` : "a scope"}; add it to "oauth.scope", and ${this.#fix}`;
  }

  async #readLogin() {
    const { url, oauth } = this.server;
    const login = oauth?.tokenFile ? await readLogin(oauth.tokenFile, url) : undefined;
    this.#remember(login?.tokens.refresh_token);
    return login;
  }

  async #current(): Promise<{ token: string | undefined; isExpired: boolean }> {
    const login = usesClientCredentials(this.server) ? undefined : await this.#readLogin();
    const token = login?.tokens.access_token ?? this.#token;
    this.#remember(token);
    return { token, isExpired: (login?.expiresAt ?? Infinity) < Date.now() + RENEW_EARLY_MS };
  }

  #remember(token: string | undefined): void {
    if (token) keepRecent(this.#seen, token, HIDDEN_TOKENS);
  }

  #renew(old: string | undefined, refusal?: Response): Promise<void> {
    this.#renewing ??= this.#replace(old, refusal).finally(() => {
      this.#renewing = undefined;
    });
    return this.#renewing;
  }

  async #replace(old: string | undefined, refusal = new Response()): Promise<void> {
    // Another request, or another process, may have got a new token meanwhile.
    const unlessRenewed = async (renew: () => Promise<void>) => {
      if ((await this.#current()).token !== old) return;
      await renew().catch((error) => Promise.reject(explainOAuthError(error, this.#fix)));
    };
    if (usesClientCredentials(this.server)) return unlessRenewed(() => this.#askForToken(refusal));
    const file = this.server.oauth?.tokenFile;
    if (file && old) return withLock(file, () => unlessRenewed(() => this.#refreshLogin(file)));
    const others = 'give client credentials in "oauth" or a token in "headers"';
    throw new UserFixableError(`HTTP 401: it wants OAuth; ${file ? `${this.#fix}, or ` : ""}${others}`);
  }

  async #askForToken(response: Response): Promise<void> {
    const { auth, ClientCredentialsProvider, extractWWWAuthenticateParams } = await import(
      "@modelcontextprotocol/client"
    );
    const { clientId = "", clientSecret = "", issuer = "", scope } = this.reread().oauth ?? {};
    const provider = new ClientCredentialsProvider({ clientId, clientSecret, expectedIssuer: issuer, logger: QUIET });
    const { resourceMetadataUrl, scope: asked } = extractWWWAuthenticateParams(response);
    await auth(provider, {
      serverUrl: this.server.url,
      resourceMetadataUrl,
      scope: scope ?? asked,
      fetchFn: fetchInTime,
    });
    this.#token = provider.tokens()?.access_token;
  }

  async #refreshLogin(file: string): Promise<void> {
    const { clientId, clientSecret } = this.reread().oauth ?? {};
    const login = await this.#readLogin();
    const client = login?.client ?? (clientId && { client_id: clientId, client_secret: clientSecret });
    const refreshToken = login?.tokens.refresh_token;
    if (!refreshToken || !client) throw new UserFixableError(`HTTP 401: its login has expired; ${this.#fix}`);
    const { authorizationServerUrl, metadata, resource } = login;
    const { refreshAuthorization } = await import("@modelcontextprotocol/client");
    const renewed = await refreshAuthorization(authorizationServerUrl, {
      metadata,
      resource,
      clientInformation: client,
      refreshToken,
      fetchFn: fetchInTime,
    });
    await writeLogin(file, { ...login, tokens: renewed });
  }
}

const challengeOf = (response: Response) => response.headers.get("www-authenticate") ?? "";
