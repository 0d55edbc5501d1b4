rules:
  cart-abandoned:
    event: cart.updated
    category: marketing
    # Listing its own event starts the wait again each time the cart changes.
    cancel_on:
      - event: [order.placed, cart.updated]
        match: recipient
    steps:
      - wait: 1h
      - send: email

templates:
  cart-abandoned:
    title: You left something in your cart
    body_file: cart-abandoned.md
    url: https://shop.example.com/cart
    email: {button: Go to your cart}
