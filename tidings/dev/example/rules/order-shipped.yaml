rules:
  order-shipped:
    event: order.shipped
    category: orders
    dedupe: {key: data.order_id, window: 1h}
    cancel_on: order.cancelled
    steps:
      - send: [inbox, push]
      - wait: 10m
      - send: email
        when: not seen

templates:
  order-shipped:
    title: Order {{ data.order_id }} is on its way
    body: It should reach you on {{ data.eta | date }}.
    url: https://shop.example.com/orders/{{ data.order_id }}
