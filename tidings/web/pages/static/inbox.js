// <tidings-inbox>: a bell with the unread count, and a live list.
// It sets no HTML from strings and no inline style, so it runs under a strict CSP.
(() => {
  "use strict";
  if (customElements.get("tidings-inbox")) return;

  const HOME = document.currentScript?.src.replace(/\/static\/inbox\.js.*/, "") ?? "";
  const PAGE = 20;
  const MARKED_AT_ONCE = 1000;
  // The server sends a comment every 20 s, so a longer silence is a dead connection.
  const SILENCE_MS = 50_000;
  const LONGEST_RETRY_MS = 30_000;
  const LABELS = {
    title: "Notifications",
    unread: "unread",
    empty: "You are all caught up",
    loading: "Loading…",
    offline: "Reconnecting…",
    failed: "That did not go through. Try again.",
    read: "Mark as read",
    readAll: "Mark all as read",
    archive: "Archive",
    older: "Show older",
  };
  const ICONS = {
    bell: "M6 10a6 6 0 0 1 12 0v4l2 3.5H4L6 14zM10 20.5a2.5 2.5 0 0 0 4 0",
    read: "m5 12.5 4.5 4.5L19 7.5",
    archive: "M3.5 5h17v4h-17zM5.5 9v10h13V9M10 13h4",
  };
  const UNITS = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3600], ["minute", 60]];

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host {
      --accent: var(--tidings-accent, light-dark(#4649d6, #a2a5ff));
      --surface: var(--tidings-background, light-dark(#fff, #1f202c));
      --text: var(--tidings-text, light-dark(#1a1b25, #ececf3));
      --muted: var(--tidings-muted, light-dark(#5b5e70, #a9acbe));
      --line: var(--tidings-border, light-dark(#e2e3eb, #35374a));
      position: relative; display: inline-block; vertical-align: middle;
    }
    :host([hidden]), [hidden] { display: none !important; }
    * { box-sizing: border-box; }
    h2, p, ul { margin: 0; padding: 0; }
    svg { width: 18px; height: 18px; fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round; }
    button { padding: 0; border: 0; border-radius: 8px; background: none; color: inherit; font: inherit; cursor: pointer; }
    button:hover { background: color-mix(in srgb, currentColor 10%, transparent); }
    :focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }
    .unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); white-space: nowrap; }

    .bell { position: relative; display: grid; place-items: center; width: 44px; height: 44px; border-radius: 50%; }
    .bell svg { width: 24px; height: 24px; transform-origin: 50% 15%; }
    .count { position: absolute; top: 2px; inset-inline-start: 22px; min-width: 18px; padding: 0 5px; border-radius: 9px;
      background: var(--tidings-badge, #cf2e38); color: var(--tidings-badge-text, #fff);
      font: 700 11px/18px var(--tidings-font, system-ui, sans-serif); }

    .panel { position: fixed; inset: auto; width: min(var(--tidings-width, 400px), 100vw - 16px); margin: 0; padding: 0; overflow: hidden;
      border: 1px solid var(--line); border-radius: var(--tidings-radius, 12px); background: var(--surface); color: var(--text);
      box-shadow: 0 12px 40px rgb(10 10 30 / 20%); font-family: var(--tidings-font, inherit); font-size: 14px; line-height: 1.45;
      text-align: start; outline: 0; }
    .panel:popover-open { display: flex; flex-direction: column; }
    header { display: flex; align-items: center; justify-content: space-between; min-height: 52px; padding-inline: 16px 8px; flex: none; }
    h2 { font-size: 16px; font-weight: 650; }
    .link { padding: 8px; color: var(--accent); font-weight: 550; }
    .scroll { overflow-y: auto; overscroll-behavior: contain; border-top: 1px solid var(--line); }
    .older { width: 100%; padding: 12px; border-top: 1px solid var(--line); border-radius: 0; }
    .trouble { flex: none; padding: 6px 16px; border-top: 1px solid var(--line); color: var(--muted); }
    .empty { display: grid; justify-items: center; gap: 10px; padding: 44px 16px; color: var(--muted); }
    .empty svg { width: 32px; height: 32px; stroke-width: 1.3; }

    li { position: relative; display: flex; align-items: start; gap: 2px; padding-block: 12px; padding-inline: 30px 8px; }
    li + li { border-top: 1px solid var(--line); }
    li.unread { background: color-mix(in srgb, var(--accent) 6%, transparent); }
    li.unread::before { content: ""; position: absolute; top: 18px; inset-inline-start: 13px; border: 4px solid var(--accent); border-radius: 50%; }
    a.title:hover { text-decoration: underline; text-underline-offset: 0.15em; }
    .words { flex: 1; min-width: 0; overflow-wrap: anywhere; }
    .title { display: block; color: inherit; text-decoration: none; }
    .unread .title { font-weight: 650; }
    a.title::after { content: ""; position: absolute; inset: 0; }
    a.title:focus-visible { outline-offset: 1px; }
    .body { color: var(--muted); white-space: pre-line; }
    time { display: block; margin-top: 3px; color: var(--muted); font-size: 12px; }
    li button { position: relative; display: grid; flex: none; place-items: center; width: 32px; height: 32px; margin-top: -5px; color: var(--muted); }
  `);

  function element(tag, attributes = {}, ...children) {
    const drawn = tag === "svg" || tag === "path";
    const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children.filter(Boolean));
    return node;
  }

  const icon = (name) => element("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, element("path", { d: ICONS[name] }));

  function ago(instant, locale) {
    const seconds = (Date.now() - Date.parse(instant)) / 1000;
    const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["second", Infinity];
    return new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(-Math.floor(seconds / length), unit);
  }

  // The server's events, each as [name, id, data]. `heard` is called for every chunk.
  async function* eventsOf(response, heard) {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      heard();
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const found = /^event: (.*)\nid: (.*)\ndata: (.*)$/s.exec(block);
        if (found) yield [found[1], found[2], JSON.parse(found[3])];
      }
    }
  }

  // One recipient's inbox, kept current. It knows nothing of the page.
  class Feed {
    items = new Map();
    unread = 0;
    next = null;
    loaded = false;
    offline = false;
    #token = null;
    #cursor = null;
    // Changes to items below this position are kept, but shown only once their page is.
    #floor = 0;
    #running = null;

    constructor(url, getToken, changed) {
      Object.assign(this, { url, getToken, changed });
    }

    get listed() {
      const shown = [...this.items.values()].filter((item) => !item.archived_at && item.position >= this.#floor);
      return shown.sort((a, b) => b.position - a.position);
    }

    start() {
      if (!this.#running) this.#follow((this.#running = new AbortController()).signal);
    }

    stop() {
      this.#running?.abort();
      this.#running = null;
    }

    async mark(as, which) {
      const headers = { "Content-Type": "application/json" };
      // With keepalive, a mark outlives the page that a link leaves.
      await this.#call("/mark", { method: "POST", headers, body: JSON.stringify({ ...which, as }), keepalive: as === "read" });
    }

    async loadOlder() {
      this.#add(await (await this.#call(`?limit=${PAGE}&cursor=${this.next}`)).json());
      this.changed();
    }

    #add(page) {
      for (const item of page.items) if (!this.items.has(item.id)) this.items.set(item.id, item);
      this.next = page.next;
      this.#floor = page.next ? page.items.at(-1).position : 0;
    }

    async #call(path, options = {}, renewed = false) {
      const pending = (this.#token ??= Promise.resolve().then(this.getToken));
      const forget = () => this.#token === pending && (this.#token = null);
      const token = await pending.catch((error) => {
        forget();
        throw error;
      });
      const headers = { ...options.headers, Authorization: `Bearer ${token}` };
      const response = await fetch(`${this.url}/v1/me/inbox${path}`, { ...options, headers, credentials: "omit" });
      if (response.status === 401) {
        forget();
        if (!renewed) return this.#call(path, options, true);
      }
      if (!response.ok) throw new Error((await response.json()).detail);
      return response;
    }

    async #follow(stopped) {
      for (let failures = 0; !stopped.aborted; ) {
        const attempt = new AbortController();
        const abort = () => attempt.abort();
        let silence;
        const heard = () => {
          clearTimeout(silence);
          silence = setTimeout(abort, SILENCE_MS);
        };
        stopped.addEventListener("abort", abort);
        try {
          heard();
          await this.#listen(attempt.signal, heard, () => (failures = 0));
        } catch (error) {
          if (stopped.aborted) return;
          if (!failures++) console.warn("tidings-inbox:", error);
          this.offline = failures > 1;
          this.changed();
        } finally {
          clearTimeout(silence);
          stopped.removeEventListener("abort", abort);
          abort();
        }
        // Jittered, so that a server's readers do not all come back at once.
        const pause = Math.min(LONGEST_RETRY_MS, 400 * 2 ** failures) * (0.5 + Math.random() / 2);
        await new Promise((resume) => setTimeout(resume, pause));
      }
    }

    async #listen(signal, heard, connected) {
      if (this.#cursor === null) {
        const page = await (await this.#call(`?limit=${PAGE}`, { signal })).json();
        this.items.clear();
        this.#add(page);
        [this.unread, this.#cursor, this.loaded] = [page.unread, page.last_event_id, true];
        this.changed();
      }
      const response = await this.#call("/stream", { signal, headers: { "Last-Event-ID": this.#cursor } });
      const before = this.#cursor;
      let arrived = null;
      for await (const [name, id, data] of eventsOf(response, heard)) {
        if (name === "reset") return void (this.#cursor = null);
        this.#cursor = id;
        if (name === "item") {
          if (data.position > Number(before) && !this.items.has(data.id) && !data.seen_at) arrived = data;
          this.items.set(data.id, data);
        } else if (name === "unread") {
          // Each run of changes ends with the count.
          [this.unread, this.offline] = [data.unread, false];
          connected();
          this.changed(arrived);
          arrived = null;
        }
      }
      // The server ends a stream when its token expires.
      this.#token = null;
    }
  }

  class TidingsInbox extends HTMLElement {
    static observedAttributes = ["url", "token-url"];
    #getToken = null;
    #labels = LABELS;
    #feed = null;
    #attached = null;
    #rows = new Map();
    #seen = new Set();
    #failed = false;
    #parts;

    constructor() {
      super();
      const parts = (this.#parts = {
        count: element("span", { class: "count", part: "count", "aria-hidden": "true" }),
        heading: element("h2", { id: "heading" }),
        readAll: element("button", { class: "link", type: "button" }),
        older: element("button", { class: "link older", type: "button" }),
        list: element("ul", { role: "list" }),
        emptyText: element("p"),
        trouble: element("p", { class: "trouble", role: "status" }),
        news: element("span", { class: "unseen", "aria-live": "polite" }),
      });
      parts.empty = element("div", { class: "empty" }, icon("bell"), parts.emptyText);
      parts.bell = element("button", { class: "bell", part: "bell", type: "button", popovertarget: "panel", "aria-haspopup": "dialog" }, icon("bell"), parts.count);
      parts.panel = element(
        "div",
        { id: "panel", class: "panel", part: "panel", popover: "", role: "dialog", tabindex: "-1", "aria-labelledby": "heading" },
        element("header", {}, parts.heading, parts.readAll),
        parts.trouble,
        element("div", { class: "scroll" }, parts.list, parts.empty, parts.older),
      );
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet];
      root.append(parts.bell, parts.panel, parts.news);

      parts.panel.addEventListener("beforetoggle", ({ newState }) => {
        if (newState === "open") requestAnimationFrame(() => this.#place());
        // Inside a shadow root, the browser does not hand the focus back.
        else if (parts.panel.contains(root.activeElement)) parts.bell.focus({ preventScroll: true });
      });
      parts.panel.addEventListener("toggle", () => {
        if (this.#open) parts.panel.focus({ preventScroll: true });
        this.#draw();
      });
      parts.panel.addEventListener("keydown", (event) => this.#step(event));
      parts.readAll.addEventListener("click", () => this.#attempt(this.#feed.mark("read", { all: true })));
      parts.older.addEventListener("click", () => this.#attempt(this.#feed.loadOlder()));
    }

    get getToken() {
      return this.#getToken;
    }

    // Setting it starts afresh, as for another user. `null` signs out.
    set getToken(callback) {
      this.#getToken = callback;
      this.#restart();
    }

    get labels() {
      return this.#labels;
    }

    set labels(labels) {
      this.#labels = { ...LABELS, ...labels };
      this.#rows.clear();
      this.#draw();
    }

    connectedCallback() {
      // What a page set before this script ran hides the accessors.
      for (const name of ["getToken", "labels"].filter((name) => Object.hasOwn(this, name))) {
        const value = this[name];
        delete this[name];
        this[name] = value;
      }
      const { signal } = (this.#attached = new AbortController());
      document.addEventListener("visibilitychange", () => this.#attend(), { signal });
      addEventListener("online", () => (this.#feed?.stop(), this.#attend()), { signal });
      addEventListener("resize", () => this.#place(), { signal });
      addEventListener("scroll", () => this.#place(), { signal, capture: true, passive: true });
      this.#restart();
    }

    disconnectedCallback() {
      this.#attached?.abort();
      this.#attached = null;
      this.#feed?.stop();
    }

    attributeChangedCallback() {
      this.#restart();
    }

    get #open() {
      return this.#parts.panel.matches(":popover-open");
    }

    #restart() {
      if (!this.#attached) return;
      const url = (this.getAttribute("url") ?? HOME).replace(/\/+$/, "");
      const getToken = this.#getToken ?? (this.hasAttribute("token-url") ? () => this.#fetchToken() : null);
      this.#feed?.stop();
      this.#feed = getToken && new Feed(url, getToken, (arrived) => this.#draw(arrived));
      this.#parts.news.textContent = "";
      this.#attend();
    }

    async #fetchToken() {
      const response = await fetch(this.getAttribute("token-url"), { cache: "no-store" });
      if (!response.ok) throw new Error(`token-url answered ${response.status}`);
      return (await response.json()).token;
    }

    // Browsers allow six connections to a host, so a hidden tab lets go and catches up later.
    #attend() {
      document.hidden ? this.#feed?.stop() : this.#feed?.start();
      this.#draw();
    }

    async #attempt(action) {
      this.#failed = await action.then(() => false, () => true);
      this.#draw();
    }

    #draw(arrived) {
      const { bell, count, heading, readAll, older, empty, emptyText, trouble, news, panel } = this.#parts;
      const [feed, labels, focused] = [this.#feed, this.#labels, this.shadowRoot.activeElement];
      const [items, unread] = [feed?.listed ?? [], feed?.unread ?? 0];
      bell.ariaLabel = unread ? `${labels.title}, ${unread} ${labels.unread}` : labels.title;
      bell.ariaExpanded = String(this.#open);
      count.textContent = unread > 99 ? "99+" : unread;
      count.hidden = readAll.hidden = !unread;
      [heading.textContent, readAll.textContent, older.textContent] = [labels.title, labels.readAll, labels.older];
      older.hidden = !feed?.next;
      empty.hidden = items.length > 0 || !older.hidden;
      emptyText.textContent = feed && !feed.loaded ? labels.loading : labels.empty;
      trouble.textContent = feed?.offline ? labels.offline : this.#failed ? labels.failed : "";
      trouble.hidden = !trouble.textContent;
      const place = [...this.#parts.list.children].findIndex((row) => row.contains(focused));
      this.#drawRows(items);
      if (this.#open && focused && !focused.checkVisibility()) {
        const row = this.#parts.list.children[Math.min(place, items.length - 1)];
        (row?.querySelector("a, button") ?? panel).focus();
      }
      if (this.#open && !document.hidden) this.#markSeen(items);
      if (arrived) {
        news.textContent = arrived.title || arrived.body;
        if (!matchMedia("(prefers-reduced-motion: reduce)").matches) {
          bell.firstChild.animate({ rotate: ["0deg", "18deg", "-15deg", "10deg", "-6deg", "0deg"] }, 650);
        }
      }
    }

    // Rows that look the same stay in place, and so keep the focus.
    #drawRows(items) {
      const { list } = this.#parts;
      const locale = /^[a-z]{2,3}\b(-[a-z]{4}\b)?(-[a-z]{2}\b)?/i.exec(this.closest("[lang]")?.lang.replace("_", "-") ?? "")?.[0];
      const keyOf = (item) => `${item.id} ${!item.read_at}`;
      this.#rows = new Map(items.map((item) => [keyOf(item), this.#rows.get(keyOf(item)) ?? this.#row(item)]));
      const rows = new Set(this.#rows.values());
      for (const old of [...list.children]) if (!rows.has(old)) old.remove();
      [...rows].forEach((row, index) => {
        if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
        row.querySelector("time").textContent = ago(items[index].created_at, locale);
      });
    }

    #row(item) {
      const [labels, headline] = [this.#labels, item.title || item.body];
      const mark = (as) => this.#attempt(this.#feed.mark(as, { ids: [item.id] }));
      const action = (name, as) => {
        const button = element("button", { type: "button", title: labels[name], "aria-label": `${labels[name]}: ${headline}` }, icon(name));
        button.addEventListener("click", () => mark(as));
        return button;
      };
      const title = element(item.url ? "a" : "span", { class: "title", dir: "auto", ...(item.url && { href: item.url }) }, headline);
      if (item.url) {
        const follow = (event) => {
          if (event.button > 1) return;
          mark("read");
          const opened = new CustomEvent("tidings-open", { detail: item, bubbles: true, composed: true, cancelable: true });
          if (!this.dispatchEvent(opened)) event.preventDefault();
        };
        title.addEventListener("click", follow);
        title.addEventListener("auxclick", follow);
      }
      const words = element(
        "div",
        { class: "words" },
        !item.read_at && element("span", { class: "unseen" }, `${labels.unread}: `),
        title,
        item.title && item.body && element("p", { class: "body", dir: "auto" }, item.body),
        element("time", { datetime: item.created_at, title: new Date(item.created_at).toLocaleString() }),
      );
      return element("li", { class: item.read_at ? "" : "unread", part: "item" }, words, !item.read_at && action("read", "read"), action("archive", "archived"));
    }

    #markSeen(items) {
      const fresh = items.filter((item) => !item.seen_at && !this.#seen.has(item.id));
      const ids = fresh.slice(0, MARKED_AT_ONCE).map((item) => item.id);
      if (!ids.length) return;
      for (const id of ids) this.#seen.add(id);
      this.#feed.mark("seen", { ids }).catch(() => ids.forEach((id) => this.#seen.delete(id)));
    }

    #step(event) {
      const stops = [...this.#parts.list.children];
      const now = stops.findIndex((row) => row.contains(event.target));
      const to = { ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: stops.length - 1 }[event.key];
      if (!stops[to]) return;
      event.preventDefault();
      stops[to].querySelector("a, button").focus();
    }

    // Under the bell, or over it if there is more room there, and always inside the window.
    #place() {
      if (!this.#open) return;
      const { bell, panel } = this.#parts;
      const at = bell.getBoundingClientRect();
      const { clientWidth } = document.documentElement;
      const wanted = at.left > clientWidth / 2 ? at.right - panel.offsetWidth : at.left;
      const under = innerHeight - at.bottom >= at.top;
      Object.assign(panel.style, {
        left: `${Math.max(8, Math.min(wanted, clientWidth - panel.offsetWidth - 8))}px`,
        top: under ? `${at.bottom + 6}px` : "auto",
        bottom: under ? "auto" : `${innerHeight - at.top + 6}px`,
        maxHeight: `${Math.min(560, (under ? innerHeight - at.bottom : at.top) - 18)}px`,
      });
    }
  }

  customElements.define("tidings-inbox", TidingsInbox);
})();
