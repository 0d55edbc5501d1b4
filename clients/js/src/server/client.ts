import { plain, target } from "./encoding.js";
import { invalid } from "./errors.js";
import { type ClientOptions, Transport } from "./transport.js";
import type {
  Body,
  Call,
  Id,
  Input,
  Method,
  NewEvent,
  Query,
  Result,
  Route,
  Schemas,
} from "./types.js";

export interface InTenant {
  tenant?: string | null;
}

type Filters<R extends Route<"get">> = Omit<Query<"get", R>, "cursor">;
type Item<R extends Route<"get">> =
  Result<"get", R> extends { items: (infer Each)[] } ? Each : never;

/** With an id, an event is safe to send again. */
const identified = (event: NewEvent) => ({ ...event, id: event.id ?? crypto.randomUUID() });

/** The HTTP API, for an application's server. Its key must never reach a browser. */
export class Tidings {
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    this.#transport = new Transport(options);
  }

  /** Resolves once the event is stored. It has its id before the first try. */
  emit(event: NewEvent) {
    return this.#repeat("post", "/v1/events", { body: identified(event) });
  }

  /** Up to 1,000 and 16 MiB, accepted in order. A refused one has errors in its result. */
  async emitBatch(events: Iterable<NewEvent>) {
    const body = { events: Array.from(events, identified) };
    return (await this.#repeat("post", "/v1/events/batch", { body })).results;
  }

  /** Resolves to the id to attach as `{ file: id }`. A `Blob` brings its own type. */
  async uploadFile(filename: string, content: Uint8Array | Blob, contentType?: string) {
    const blob = content instanceof Blob;
    if (!blob && !(content instanceof Uint8Array)) {
      throw invalid("content", "pass the file's bytes, as a Uint8Array or a Blob");
    }
    const bytes = new Uint8Array(blob ? await content.arrayBuffer() : content);
    const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
    const body = {
      filename,
      content_type: contentType || (blob && content.type) || undefined,
      size: bytes.length,
      sha256: plain(digest) as string,
    };
    const { id, upload } = await this.#repeat("post", "/v1/files", { body });
    await this.#transport.upload(upload, bytes);
    return id;
  }

  getEvent(id: Id, query?: Query<"get", "/v1/events/{id}">) {
    return this.request("get", "/v1/events/{id}", { path: { id }, query });
  }

  listEvents(filters?: Filters<"/v1/events">) {
    return this.#list("/v1/events", filters);
  }

  /** Stops one event by `id`, earlier ones by `key` or `recipient`, or a period's by `type`. */
  cancel(which: Body<"post", "/v1/cancel">) {
    // Repeated, a cancel with no end would also stop what has come since the first try.
    const repeatable = which.type == null || which.until != null || !!which.dry_run;
    return this.request("post", "/v1/cancel", { body: which, repeatable });
  }

  getDelivery(id: string) {
    return this.request("get", "/v1/deliveries/{id}", { path: { id } });
  }

  listDeliveries(filters?: Filters<"/v1/deliveries">) {
    return this.#list("/v1/deliveries", filters);
  }

  /** With `tenant`, here and in the other calls on a recipient: their layer for it alone. */
  getRecipient(id: Id, query?: InTenant) {
    return this.request("get", "/v1/recipients/{id}", { path: { id }, query });
  }

  listRecipients(filters?: Filters<"/v1/recipients">) {
    return this.#list("/v1/recipients", filters);
  }

  /** Creates the recipient, or replaces their whole profile. */
  putRecipient(id: Id, body: Body<"put", "/v1/recipients/{id}">, query?: InTenant) {
    return this.request("put", "/v1/recipients/{id}", { path: { id }, body, query });
  }

  /** Objects merge, lists replace, and `null` removes. */
  updateRecipient(id: Id, body: Body<"patch", "/v1/recipients/{id}">, query?: InTenant) {
    return this.#repeat("patch", "/v1/recipients/{id}", { path: { id }, body, query });
  }

  /** Creates or merges up to 1,000, each with its `id`. */
  async updateRecipients(recipients: Iterable<Input<Schemas["RecipientRow"]>>, query?: InTenant) {
    const body = { recipients: [...recipients] };
    return (await this.#repeat("post", "/v1/recipients/batch", { body, query })).results;
  }

  /** Erases the recipient, and cancels what is pending for them. With `tenant`, only in it. */
  deleteRecipient(id: Id, query?: InTenant) {
    return this.request("delete", "/v1/recipients/{id}", { path: { id }, query });
  }

  getPreferences(id: Id, query?: InTenant) {
    return this.request("get", "/v1/recipients/{id}/preferences", { path: { id }, query });
  }

  updatePreferences(
    id: Id,
    body: Body<"patch", "/v1/recipients/{id}/preferences">,
    query?: InTenant,
  ) {
    return this.#repeat("patch", "/v1/recipients/{id}/preferences", { path: { id }, body, query });
  }

  async addDevice(id: Id, body: Input<Schemas["Device"]>, query?: InTenant) {
    await this.#repeat("post", "/v1/recipients/{id}/devices", { path: { id }, body, query });
  }

  async removeDevice(id: Id, body: Input<Schemas["DeviceRef"]>, query?: InTenant) {
    await this.request("delete", "/v1/recipients/{id}/devices", { path: { id }, body, query });
  }

  /** A short-lived token for the recipient's own inbox. The tenant `"*"` reaches all of them. */
  createToken(id: Id, body: InTenant = {}) {
    return this.#repeat("post", "/v1/recipients/{id}/token", { path: { id }, body });
  }

  updateMembers(topic: string, body: Body<"post", "/v1/topics/{name}/members">) {
    return this.#repeat("post", "/v1/topics/{name}/members", { path: { name: topic }, body });
  }

  getTenant(id: Id) {
    return this.request("get", "/v1/tenants/{id}", { path: { id } });
  }

  listTenants(filters?: Filters<"/v1/tenants">) {
    return this.#list("/v1/tenants", filters);
  }

  /** Creates or replaces it. `weight`, `rates` and `budgets` stay unless they are given. */
  putTenant(id: Id, body: Body<"put", "/v1/tenants/{id}">) {
    return this.request("put", "/v1/tenants/{id}", { path: { id }, body });
  }

  updateTenant(id: Id, body: Body<"patch", "/v1/tenants/{id}">) {
    return this.#repeat("patch", "/v1/tenants/{id}", { path: { id }, body });
  }

  /** Stops its work and erases it. Recipients and opt-outs remain. */
  deleteTenant(id: Id) {
    return this.request("delete", "/v1/tenants/{id}", { path: { id } });
  }

  /** Holds its deliveries. Its events are still accepted. */
  pauseTenant(id: Id) {
    return this.#repeat("post", "/v1/tenants/{id}/pause", { path: { id } });
  }

  resumeTenant(id: Id) {
    return this.#repeat("post", "/v1/tenants/{id}/resume", { path: { id } });
  }

  /** Any route that takes and gives JSON. */
  async request<M extends Method, R extends Route<M>>(method: M, route: R, call: Call<M, R> = {}) {
    const verb = method.toUpperCase();
    const { path, query, body, repeatable = verb !== "POST" && verb !== "PATCH" } = call;
    const json = body === undefined ? undefined : JSON.stringify(plain(body));
    const asked = target(route, path, query);
    return (await this.#transport.call(verb, asked, json, repeatable)) as Result<M, R>;
  }

  #repeat<M extends Method, R extends Route<M>>(method: M, route: R, call: Call<M, R>) {
    return this.request(method, route, { ...call, repeatable: true });
  }

  /** Pages are fetched as the caller reaches them. */
  async *#list<R extends Route<"get">>(
    route: R,
    filters?: Filters<R>,
  ): AsyncGenerator<Item<R>, void> {
    let cursor: string | null = null;
    do {
      const asked = target(route, {}, { ...filters, cursor });
      const page = (await this.#transport.call("GET", asked, undefined, true)) as {
        items: Item<R>[];
        next: string | null;
      };
      yield* page.items;
      cursor = page.next;
    } while (cursor);
  }
}
