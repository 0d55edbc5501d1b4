name: An order is confirmed in the recipient's language
recipients:
  emil: {email: emil@example.com, locale: de-AT}
timeline:
  - emit: {type: order.placed, to: emil, data: {order_id: 1043, total: 12.5}}
expect:
  - {at: 0s, channel: email, title: Danke für die Bestellung 1043, contains: "12,50"}
  - {at: 0s, channel: inbox}
  - {at: 0s, channel: webhook}
