import { type Answer, checkUpload, content, retryAfter } from "./answers.js";
import { invalid, ServiceUnavailable } from "./errors.js";
import type { Schemas } from "./types.js";

export interface ClientOptions {
  /** The default is `TIDINGS_URL`, or else `http://localhost:8000`. */
  url?: string;
  /** The default is `TIDINGS_API_KEY`. */
  apiKey?: string;
  /** For each try. The default is 30,000. */
  timeoutMs?: number;
  /** Tries after the first. The default is 4. */
  retries?: number;
}

// Asked to wait longer than this, a caller would rather hear of it than hang.
const LONGEST_WAIT_SECONDS = 60;
const PASSING = [408, 500, 502, 503, 504];
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

type Failure = Error & { cause?: { code?: string; message?: string } };

/** Makes a call, and decides whether to try it again. */
export class Transport {
  readonly #root: string;
  readonly #headers: Record<string, string> = {
    "content-type": "application/json",
    "user-agent": "tidings-js",
  };
  readonly #timeoutMs: number;
  readonly #retries: number;

  constructor({ url, apiKey, timeoutMs = 30_000, retries = 4 }: ClientOptions) {
    const env = (globalThis as { process?: { env: Record<string, string> } }).process?.env;
    const { origin, pathname } = serverUrl(url || env?.TIDINGS_URL || "http://localhost:8000");
    // People write it with `/v1` as often as without.
    this.#root = origin + pathname.replace(/(\/v1)?\/*$/, "");
    const key = (apiKey || env?.TIDINGS_API_KEY || "").trim();
    if (/[^ -~]/.test(key)) throw invalid("TIDINGS_API_KEY", "this is not a key; copy it again");
    if (key) this.#headers.authorization = `Bearer ${key}`;
    this.#timeoutMs = wholeNumber("timeoutMs", timeoutMs, 1);
    this.#retries = wholeNumber("retries", retries, 0);
  }

  /** `body` is already JSON, so that every try sends the same bytes. */
  async call(method: string, target: string, body: string | undefined, repeatable: boolean) {
    const request = { method, body, headers: this.#headers };
    const { answer, doubted } = await this.#try(this.#root + target, request, repeatable);
    // An earlier try may be what deleted it.
    if (doubted && method === "DELETE" && answer.status === 404) return undefined;
    return content(answer);
  }

  /** It may go to another host, so it carries no key. */
  async upload({ url, method, headers }: Schemas["Upload"], body: Uint8Array<ArrayBuffer>) {
    const { answer } = await this.#try(url, { method, headers, body }, true, "the file store");
    checkUpload(answer);
  }

  async #try(url: string, request: RequestInit, repeatable: boolean, whom = "Tidings") {
    let doubted = false;
    for (let retry = 0; ; retry++) {
      const outcome = await this.#send(url, request).catch((error: Failure) => error);
      const answered = "status" in outcome;
      const noEffect = answered
        ? outcome.status === 429
        : NEVER_SENT.includes(outcome.cause?.code ?? "");
      const again = noEffect || (repeatable && (!answered || PASSING.includes(outcome.status)));
      const asked = (answered && retryAfter(outcome)) || 0;
      if (!again || retry >= this.#retries || asked > LONGEST_WAIT_SECONDS) {
        if (!answered) throw unreached(`${whom} at ${new URL(url).origin}`, outcome);
        return { answer: outcome, doubted };
      }
      doubted ||= !noEffect;
      const backoff = Math.min(0.25 * 2 ** retry, 8) + Math.random() * 0.25;
      await new Promise((resume) => setTimeout(resume, Math.max(asked, backoff) * 1000));
    }
  }

  async #send(url: string, request: RequestInit): Promise<Answer> {
    const response = await fetch(url, {
      ...request,
      // Following a redirect would turn a POST into a GET, which seems to succeed.
      redirect: "manual",
      signal: AbortSignal.timeout(this.#timeoutMs),
    });
    const { status, headers } = response;
    return { origin: new URL(url).origin, status, headers, text: await response.text() };
  }
}

function unreached(whom: string, error: Failure) {
  const why = error.cause?.message || error.cause?.code || error.message;
  return new ServiceUnavailable(`No answer from ${whom}: ${why}`, { cause: error });
}

function serverUrl(text: string) {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.username || url.password) {
    throw invalid("TIDINGS_URL", "write the server's URL, such as http://localhost:8000");
  }
  return url;
}

function wholeNumber(name: string, value: number, least: number) {
  if (Number.isInteger(value) && value >= least && value < 2 ** 31) return value;
  throw invalid(name, `pass a whole number of at least ${least}`);
}
