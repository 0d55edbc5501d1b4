name: Only an update that stays unseen is emailed
recipients:
  ada: {email: ada@example.com}
  emil: {email: emil@example.com}
timeline:
  - emit: {type: order.shipped, to: [ada, emil], data: {order_id: 1042, eta: 2027-01-08}}
  - at: 3m
    mark: {to: emil, as: seen}
expect:
  - {at: 0s, to: ada, channel: inbox, title: Order 1042 is on its way}
  - {at: 0s, to: emil, channel: inbox}
  - {at: 10m, to: ada, channel: email, contains: "Jan 8, 2027"}
  - {at: 10m, to: emil, channel: email, status: skipped, reason: condition}
