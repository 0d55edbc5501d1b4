defaults:
  timezone: Europe/Lisbon
  locale: pt-PT
  region: PT
  quiet_hours: {start: "21:30", end: "07:30", spread: 10m}
  cap: {max: 30, per: 2h}
  missing: blank
  retention: 14d

categories:
  login: {priority: critical, mandatory: true, quiet_hours: ignore, ttl: 5m, sensitive: true}
  parcels: {}
  comments: {cap: {max: 3, per: 30m, over: skip}}
  letters: {priority: bulk, opt_in: true, ttl: 2d, via: {email: [amazon]}}

providers:
  relay: {type: smtp, url: "${RELAY_URL}", from: "Post <post@example.com>", rate: 600/m}
  amazon: {type: ses, region: eu-west-1, from: letters@example.com, concurrency: "${SES_SLOTS}"}
  grid: {type: sendgrid, api_key: "${GRID_KEY}", from: post@example.com, timeout: 5s}
  texts:
    type: twilio
    account_sid: ${TWILIO_SID}
    auth_token: ${TWILIO_TOKEN}
    from: "+15005550006"
    price: {default: 0.2, "+351": 0.05}
  hooks: {type: webhook, secret: "${HOOKS_SECRET}", allow_networks: [10.0.0.0/8]}

channels:
  email: {providers: [relay, grid], retry: {attempts: 5, first: 1m, max: 30m, give_up: 1d}}
  sms: {providers: texts, on_unknown: retry, budget: {amount: 20, per: 12h}, allowed_countries: PT}
  webhook: {providers: [hooks]}

rules:
  code:
    event: login.code
    category: login
    steps:
      - {send_first: [sms, email], fallback_after: 15s}
  parcel:
    event: parcel.*
    category: parcels
    when: data.weight > 0
    dedupe: {key: data.parcel, window: 30m}
    cancel_on: [order.returned, {event: user.left, match: [recipient]}]
    steps:
      - send: [inbox, webhook]
      - wait: {until: data.due, offset: -2h, if_past: continue}
      - send: email
        when: not read
  comments:
    event: [comment.added, reply.added]
    category: comments
    steps:
      - digest: {window: 1h, idle: 10m, max: 50, lead: true, by: data.thread}
      - send: inbox
      - digest: {at: "0 18 * * 1-5", spread: 20m, unless: read}
      - send: email

templates:
  code: {body: "Use {{ data.code }} to log in."}
  parcel:
    title: "Parcel {{ data.parcel }} is due {{ data.due | datetime }}"
    url: "https://example.com/parcels/{{ data.parcel }}"
    email: {html_file: parcel.html, reply_to: help@example.com, headers: {X-Kind: parcel}}
    locales:
      pt: {title: "A encomenda {{ data.parcel }} saiu"}
  comments:
    title: "{{ count }} new {{ count | plural(one='comment', other='comments') }}"

callbacks:
  backend: {url: "https://example.com/outcomes", secret: "${BACKEND}", statuses: [failed, dead]}

inbox:
  allowed_origins: ["https://App.example.com:443/"]
  token_ttl: 1h
