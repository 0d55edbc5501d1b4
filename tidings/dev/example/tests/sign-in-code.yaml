name: A code goes by SMS at once, whatever the preferences say
recipients:
  ada:
    phone: "+12025550143"
    preferences: {channels: {sms: false}, quiet_hours: {start: "11:00", end: "13:00"}}
timeline:
  - emit: {type: sign_in.requested, to: ada, data: {code: "481516"}}
expect:
  - {at: 0s, channel: sms, contains: "481516"}
---
name: A code goes by email when SMS is down
recipients:
  ada: {phone: "+12025550143", email: ada@example.com}
timeline:
  - providers: {twilio: unavailable}
  - emit: {type: sign_in.requested, to: ada, data: {code: "481516"}}
expect:
  - {at: 20s, channel: sms, status: cancelled}
  - {at: 20s, channel: email, contains: "481516"}
