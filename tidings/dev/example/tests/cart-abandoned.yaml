name: A cart is recalled an hour after its last change, unless it is bought
recipients:
  ada: {email: ada@example.com, preferences: {categories: {marketing: true}}}
  emil: {email: emil@example.com, preferences: {categories: {marketing: true, orders: false}}}
timeline:
  - emit: {type: cart.updated, to: [ada, emil], data: {items: [{name: Teapot, price: 34.5}]}}
  - at: 20m
    emit: {type: cart.updated, to: ada, data: {items: [{name: Kettle, price: 49}]}}
  - at: 30m
    emit: {type: order.placed, to: emil, data: {order_id: 1043, total: 34.5}}
expect:
  - {at: 30m, to: emil, channel: webhook}
  - {at: 1h20m, to: ada, channel: email, contains: Kettle}
decisions:
  - {to: emil, rule: cart-abandoned, reason: cancelled}
