name: A cancel stops events that are unplanned, waiting or held, and no later one
start: 2027-01-04T23:00:00Z
recipients:
  ada: {email: ada@example.com}
timeline:
  - emit: {id: unplanned, type: mail, to: ada, key: k, delay: 1d}
  - emit: {id: waiting, type: later, to: ada, key: k}
  - emit: {id: held, type: mail, to: ada, key: k}
  - emit: {id: other, type: mail, to: ada, key: j}
  - cancel: {key: k}
  - emit: {id: after, type: later, to: ada, key: k}
expect:
  - {event: held, status: cancelled}
  - {event: other}
  - {event: after}
decisions:
  - {event: unplanned, reason: cancelled}
  - {event: waiting, reason: cancelled}
---
name: A cancel can be for one recipient
timeline:
  - emit: {type: item, to: [ada, bob], key: k, delay: 1h}
  - cancel: {key: k, recipient: ada}
expect:
  - {to: bob}
---
name: Cancelling takes one event out of a digest, whichever it is
timeline:
  - emit: {id: a1, type: window, to: ada}
  - emit: {id: a2, type: window, to: ada}
  - emit: {id: a3, type: window, to: ada}
  - emit: {id: b1, type: window, to: bob}
  - emit: {id: b2, type: window, to: bob}
  - emit: {id: b3, type: window, to: bob}
  - {emit: {type: window, to: cy, key: all}, times: 3}
  - {at: 1m, cancel: {id: a1}}
  - cancel: {id: b3}
  - cancel: {key: all}
expect:
  - {at: 15m, to: ada, count: 2, event: a3}
  - {at: 15m, to: bob, count: 2, event: b2}
---
name: A cancel frees its event's dedupe key
recipients:
  ada: {email: ada@example.com}
timeline:
  - emit: {id: e1, type: once, to: ada, data: {n: 1}}
  - cancel: {id: e1}
  - emit: {id: e2, type: once, to: ada, data: {n: 1}}
expect:
  - {event: e1}
  - {event: e2}
---
name: cancel_on matches recipient and key, and stops only its own rule
recipients:
  ada: {email: ada@example.com}
  bob: {email: bob@example.com}
timeline:
  - emit: {type: later, to: [ada, bob], key: k}
  - emit: {id: other-key, type: later, to: ada, key: j}
  - emit: {type: later-too, to: ada, key: k}
  - emit: {type: stop, to: ada, key: k}
expect:
  - {rule: later, to: bob}
  - {event: other-key}
  - {rule: later-too}
---
name: cancel_on can match the key alone, or the recipient alone
recipients:
  ada: {email: ada@example.com}
  bob: {email: bob@example.com}
timeline:
  - emit: {type: later, to: [ada, bob], key: k}
  - emit: {type: later, to: [ada, bob], key: j}
  - emit: {type: stop-key, to: cy, key: k}
  - emit: {type: stop-person, to: ada}
expect:
  - {to: bob}
---
name: Absent keys never match
recipients:
  ada: {email: ada@example.com}
timeline:
  - emit: {type: later, to: ada}
  - emit: {type: stop, to: ada}
  - emit: {type: stop-key, to: ada}
expect:
  - {at: 1h}
---
name: A rule that cancels on its own event starts its wait again
recipients:
  ada: {email: ada@example.com}
timeline:
  - {emit: {type: restart, to: ada, key: k}, times: 3, every: 30m}
expect:
  - {at: 2h}
---
name: A broadcast cancels for its members only
recipients:
  ada: {email: ada@example.com}
  bob: {email: bob@example.com}
topics: {buyers: [ada]}
timeline:
  - emit: {type: later, to: [ada, bob]}
  - emit: {type: stop-person, topic: buyers}
expect:
  - {to: bob}
---
name: A cancelled event does not help to fill a digest
timeline:
  - {emit: {type: max, to: ada, key: k}, times: 2}
  - cancel: {key: k}
  - {emit: {type: max, to: ada}, times: 3, every: 1m}
expect:
  - {at: 2m, count: 3}
