"""Makes a stand-in give an answer that is not among its faults."""

from tidings.testing.standin import Reply


def answer(stand_in, status, body):
    reply = Reply(status, body) if isinstance(body, bytes) else Reply.json(body, status)
    stand_in.accept = lambda messages: reply


def shape(outcome):
    """An outcome's type and its flags that are set, such as "Refused bad_address gone"."""
    flags = [n for n in ("bad_address", "gone", "account", "local") if getattr(outcome, n, False)]
    return " ".join([type(outcome).__name__, *flags])
