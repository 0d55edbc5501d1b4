name: A moved booking is recalled once, a day before its new time
start: 2027-01-04T12:00:00Z
recipients:
  emil: {email: emil@example.com, timezone: Europe/Berlin, locale: en-GB}
timeline:
  - emit:
      {type: booking.made, to: emil, key: b9, data: {what: Tasting, starts_at: 2027-01-20T15:00:00Z}}
  - at: 2d
    emit:
      {type: booking.moved, to: emil, key: b9, data: {what: Tasting, starts_at: 2027-02-03T09:30:00Z}}
expect:
  - {at: 2027-02-02T09:30:00Z, channel: email, title: "Tomorrow at 10:30: Tasting"}
---
name: A booking made two hours ahead gets no reminder
start: 2027-01-04T12:00:00Z
recipients:
  emil: {email: emil@example.com}
timeline:
  - emit: {type: booking.made, to: emil, data: {what: Tasting, starts_at: 2027-01-04T14:00:00Z}}
expect: []
decisions:
  - {reason: too_late}
