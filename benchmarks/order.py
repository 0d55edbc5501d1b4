"""The event, template and people that the benchmarks use."""

from itertools import count

SIGNING_KEY = b"a signing key for the benchmarks"
TITLE = "Order {{ data.order_id }} is on its way"
BODY = "Hello {{ recipient.name }}, your {{ data.item }} left today with {{ data.carrier }}."
PEOPLE = 1000
_numbers = count()


def order(**more):
    """An event of about 300 bytes, for one of the stored people. `more` goes into its data."""
    n = next(_numbers)
    data = more | {"order_id": n, "item": "walnut desk", "carrier": "DHL", "note": "x" * 150}
    return {"id": f"ship-{n}", "type": "order.shipped", "to": f"u{n % PEOPLE}", "data": data}


def person(n):
    return {"id": f"u{n}", "name": f"Customer {n}", "email": f"u{n}@example.com"}
