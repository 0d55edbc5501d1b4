"""At a release, records what its configs may hold: `python -m tests.upgrade.snapshot`."""

import json

from tidings.config import additions
from tidings.config.schema import SHIPPED
from tidings.db.schema import HEAD

# The keywords that `additions` reads, by what they hold.
PLAIN = {"$ref", "const", "enum", "type"}
NESTED = {"additionalProperties", "allOf", "anyOf", "if", "items", "propertyNames", "then"}
NAMED = {"$defs", "properties"}


def pruned(schema):
    if isinstance(schema, bool):
        return schema
    if isinstance(schema, list):
        return [pruned(each) for each in schema]
    return (
        {key: schema[key] for key in PLAIN & {*schema}}
        | {key: pruned(schema[key]) for key in NESTED & {*schema}}
        | {key: {k: pruned(v) for k, v in schema[key].items()} for key in NAMED & {*schema}}
    )


def write(number, schema, names):
    kept = pruned(schema) | {"names": sorted(names)}
    text = json.dumps(kept, separators=(",", ":"), sort_keys=True)
    (additions.SNAPSHOTS / f"{number}.json").write_text(text + "\n")


if __name__ == "__main__":
    write(HEAD, json.loads(SHIPPED.read_bytes()), additions.NAMES)
