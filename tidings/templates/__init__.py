"""The one Jinja sandbox, for expressions and messages. Pure: time and links are arguments."""
