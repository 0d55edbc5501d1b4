rules:
  order-placed:
    event: order.placed
    category: orders
    steps:
      - send: [email, inbox]
  # Its category is mandatory, so a shopper who unsubscribes still gets their parcel.
  order-to-warehouse:
    event: order.placed
    category: warehouse
    steps:
      - {send: webhook, template: order-placed}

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
