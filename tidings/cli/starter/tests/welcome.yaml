name: Only those who have not started are nudged
recipients:
  ada: {name: Ada, email: ada@example.com}
  bob: {name: Bob, email: bob@example.com}
timeline:
  - emit: {type: user.signed_up, to: [ada, bob], data: {plan: free}}
  - at: 3h
    emit: {type: user.activated, to: bob}
expect:
  - {at: 0s, to: ada, channel: email, title: "Welcome, Ada"}
  - {at: 0s, to: bob, channel: email, title: "Welcome, Bob"}
  - {at: 2d, to: ada, channel: email, contains: get started}
