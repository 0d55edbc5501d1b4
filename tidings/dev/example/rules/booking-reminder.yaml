rules:
  booking-reminder:
    event: [booking.made, booking.moved]
    category: reminders
    cancel_on: [booking.moved, booking.cancelled]
    steps:
      - wait: {until: data.starts_at, offset: -24h}
      - send_first: [chat, email]

templates:
  booking-reminder:
    title: "Tomorrow at {{ data.starts_at | time }}: {{ data.what }}"
    body: See you in the shop. Reply if you cannot make it.
