name: A window runs from its first event, and the latest event's run carries on
timeline:
  - emit: {id: e1, type: window, to: ada, data: {n: 1}}
  - {at: 14m, emit: {id: e2, type: window, to: ada, data: {n: 2}}}
  - {at: 15m, emit: {id: e3, type: window, to: ada, data: {n: 3}}}
expect:
  - {at: 15m, event: e2, title: 2 up to 2}
  - {at: 30m, event: e3, title: 1 up to 3}
decisions:
  - {event: e1, reason: digested}
---
name: Digests group by rule, recipient and by
timeline:
  - emit: {type: window, to: [ada, bob], data: {post: 1}}
  - emit: {type: window, to: ada, data: {post: "1"}}
  - emit: {type: window, to: ada, data: {post: 2}}
  - emit: {type: max, to: ada}
expect:
  - {rule: window, to: ada, count: 2}
  - {rule: window, to: ada, count: 1}
  - {rule: window, to: bob, count: 1}
  - {rule: max, count: 1}
---
name: Simultaneous events make one digest, after a shared delay too
timeline:
  - {emit: {type: window, to: ada}, times: 10}
  - {emit: {type: delayed, to: ada}, times: 10}
expect:
  - {rule: window, at: 15m, count: 10}
  - {rule: delayed, at: 20m, count: 10}
---
name: An opening event that is sent twice makes a digest of one
timeline:
  - {emit: {id: e1, type: window, to: ada}, times: 2}
expect:
  - {count: 1}
---
name: A long digest does not swallow the events of a short one
recipients:
  ada: {email: ada@example.com, phone: "+12025550143", devices: [{provider: expo, token: a}]}
timeline:
  - {emit: {type: both, to: ada}, times: 3}
  - {at: 2m, emit: {type: both, to: ada}, times: 5}
expect:
  - {channel: push, at: 1m, count: 3}
  - {channel: push, at: 3m, count: 5}
  - {channel: email, at: 1h, count: 8}
---
name: A pause closes a digest early, and no pause lets it run to its window
timeline:
  - {emit: {type: idle, to: ada}, times: 3, every: 4m}
  - {at: 1h, emit: {type: idle, to: ada}, times: 16, every: 4m}
expect:
  - {at: 13m, count: 3}
  - {at: 2h, count: 15}
  - {at: 2h5m, count: 1}
---
name: A full digest closes at once
timeline:
  - {emit: {type: max, to: ada}, times: 7, every: 1m}
expect:
  - {at: 2m, count: 3}
  - {at: 5m, count: 3}
  - {at: 1h6m, count: 1}
---
name: A lead event goes at once, and is not repeated
timeline:
  - {emit: {type: lead, to: ada}, times: 3, every: 1m}
  - {at: 1h, emit: {type: lead, to: ada}}
expect:
  - {at: 0s, count: 1}
  - {at: 15m, count: 2}
  - {at: 1h, count: 1}
---
name: A calendar digest closes soon after its time in the recipient's zone
recipients:
  kei: {timezone: Asia/Tokyo}
timeline:
  - {emit: {type: daily, to: kei}, times: 3, every: 7h}
expect:
  - {at: 2027-01-05T00:00:00Z, within: 5m, count: 2}
  - {at: 2027-01-06T00:00:00Z, within: 5m, count: 1}
---
name: A daily digest closes once on the day that skips its time
start: 2026-03-28T12:00:00Z
recipients:
  ada: {timezone: Europe/Berlin}
timeline:
  - {emit: {type: nightly, to: ada}, times: 24, every: 1h}
expect:
  - {at: 2026-03-29T01:00:00Z, count: 13}
  - {at: 2026-03-30T00:30:00Z, count: 11}
---
name: A daily digest closes once on the day that repeats its time
start: 2026-10-24T12:00:00Z
recipients:
  ada: {timezone: Europe/Berlin}
timeline:
  - {emit: {type: nightly, to: ada}, times: 24, every: 1h}
expect:
  - {at: 2026-10-25T00:30:00Z, count: 13}
  - {at: 2026-10-26T01:30:00Z, count: 11}
---
name: Events that were read are dropped at the close
recipients:
  ada: {email: ada@example.com}
timeline:
  - emit: {id: e1, type: unread, to: ada, data: {n: 1}}
  - emit: {id: e2, type: unread, to: ada, data: {n: 2}}
  - emit: {id: e3, type: unread, to: ada, data: {n: 3}}
  - {at: 59m, mark: {to: ada, as: read, event: e3}}
expect:
  - {channel: inbox, times: 3}
  - {channel: email, at: 1h, event: e2, title: 2 up to 2}
decisions:
  - {event: e3, reason: unless}
---
name: A digest that is left empty sends nothing
recipients:
  ada: {email: ada@example.com}
timeline:
  - {emit: {type: unread, to: ada}, times: 2}
  - mark: {to: ada, as: read}
expect:
  - {channel: inbox, times: 2}
---
name: The count is exact, and the latest hundred events are kept
timeline:
  - {emit: {type: window, to: ada}, times: 149}
  - emit: {type: window, to: ada, data: {n: last}}
expect:
  - {title: 150 up to last, body: 100 kept}
---
name: A digest of digests counts every event
timeline:
  - {emit: {type: nested, to: ada}, times: 6, every: 40s}
expect:
  - {at: 1h1m, count: 6, body: 6 kept}
