rules:
  order-placed:
    event: order.placed
    category: orders
    steps:
      - send: [email, inbox, webhook]

templates:
  order-placed:
    title: Thank you for order {{ data.order_id }}
    body: >-
      Hello {{ recipient.name | default('there') }}, we have your order for
      {{ data.total | money('EUR') }}, and will write again when it ships.
    url: https://shop.example.com/orders/{{ data.order_id }}
    locales:
      de:
        title: Danke für die Bestellung {{ data.order_id }}
        body: Wir haben deine Bestellung über {{ data.total | money('EUR') }} erhalten.
