import {
  Conflict,
  Invalid,
  NotFound,
  RateLimited,
  ServiceUnavailable,
  TidingsError,
  TooLarge,
  Unauthorized,
} from "./errors.js";
import type { Schemas } from "./types.js";

const PROBLEM = "application/problem+json";

/** A response, read to its end. */
export interface Answer {
  origin: string;
  status: number;
  headers: Headers;
  text: string;
}

/** In seconds. */
export function retryAfter({ headers }: Answer) {
  const text = headers.get("retry-after") ?? "";
  const seconds = /^[\d.]+$/.test(text) ? Number(text) : (Date.parse(text) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? null : Math.max(0, seconds);
}

/** The JSON of a good answer. Any other is thrown. */
export function content(answer: Answer): unknown {
  if (answer.status >= 300) throw refusal(answer);
  if (answer.status === 204) return undefined;
  const json = parsed(answer);
  if (json === undefined) throw new TidingsError(strange(answer));
  return json;
}

export function checkUpload(answer: Answer) {
  const { origin, status, headers, text } = answer;
  // S3 answers 412 when an earlier try has got through.
  if (status < 300 || status === 412) return;
  if (headers.get("content-type")?.startsWith(PROBLEM)) throw refusal(answer);
  const code = /<Code>(\w+)<\/Code>/.exec(text)?.[1] ?? "";
  const said = `The file store at ${origin} answered ${status} ${code}`.trim();
  throw status >= 500 ? new ServiceUnavailable(said) : new TidingsError(said);
}

function parsed({ text }: Answer): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function refusal(answer: Answer) {
  const { status, headers } = answer;
  const ours = headers.get("content-type")?.startsWith(PROBLEM);
  const problem = ours ? (parsed(answer) as Partial<Schemas["Problem"]> | undefined) : undefined;
  const message = problem?.detail || problem?.title || strange(answer);
  const errors = (field: string) =>
    problem?.errors?.length ? problem.errors : [{ field, message }];
  if (status === 401 || status === 403)
    return new Unauthorized(`${message} (check TIDINGS_API_KEY)`);
  if (status === 413) return new TooLarge(errors("body"));
  if (status === 429) return new RateLimited(message, retryAfter(answer));
  if (status >= 500 || status === 408) return new ServiceUnavailable(message);
  // Another server's 400 or 404 says nothing of what was sent.
  if (!problem) return new TidingsError(message);
  if (status === 400 || status === 422) return new Invalid(errors(""));
  if (status === 404) return new NotFound(message);
  return status === 409 ? new Conflict(message) : new TidingsError(message);
}

function strange({ origin, status }: Answer) {
  const said = `${origin} answered ${status}`;
  if (status >= 500 || [408, 413, 429].includes(status)) return said;
  return `${said}, but not as Tidings does; check TIDINGS_URL`;
}
