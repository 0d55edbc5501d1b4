"""Sending: bulkheads decide when, the take decides who, and settling records the result."""
