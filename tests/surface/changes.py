"""The changes between two recordings that could break a user. Additions cannot."""

from math import inf

_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")


def in_names(old, new):
    for name, before in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif before and not _takes_the_same_calls(before, new[name]):
            yield f"{name} took ({before}) and now takes ({new[name]})"


def _takes_the_same_calls(old, new):
    def read(signature):
        words = signature.split() or ["*"]
        positional = [word.rstrip("=") for word in words[: words.index("*")]]
        return positional, {w.rstrip("=") for w in words}, {w for w in words if w[-1] != "="}

    (order, known, required), (new_order, new_known, new_required) = read(old), read(new)
    return new_order[: len(order)] == order and known <= new_known and new_required <= required


def in_openapi(old, new):
    schemas = _Schemas(old, new)
    for path, methods in old["paths"].items():
        for method, before in methods.items():
            where = f"{method.upper()} {path}"
            if not (after := new["paths"].get(path, {}).get(method)):
                yield f"{where} is gone"
                continue
            for key in ("operationId", "security"):
                if before.get(key) != after.get(key):
                    yield f"{where} has another {key}"
            yield from schemas.compare(where, _request(before), _request(after), sent=True)
            yield from schemas.compare(f"{where} answer", _answers(before), _answers(after))


def _request(operation):
    """Its parameters and its body as one schema."""
    parts = {f"{each['in']}:{each['name']}": each for each in operation.get("parameters", ())}
    body = operation.get("requestBody", {})
    for media, each in body.get("content", {}).items():
        parts[media] = each | {"required": body.get("required") and media == "application/json"}
    return {
        "properties": {name: each.get("schema", {}) for name, each in parts.items()},
        "required": [name for name, each in parts.items() if each.get("required")],
    }


def _answers(operation):
    return {
        "properties": {
            f"{status}:{media}": each.get("schema", {})
            for status, answer in operation["responses"].items()
            for media, each in answer.get("content", {"empty": {}}).items()
        }
    }


class _Schemas:
    def __init__(self, old, new):
        self._old, self._new = old, new

    def compare(self, where, old, new, sent=False, inside=()):
        """What could be `sent` must still be taken. What is answered must be of a known shape."""
        if "$ref" in old:
            if old["$ref"] in inside:
                return
            inside = (*inside, old["$ref"])
        olds, news = _branches(self._old, old), _branches(self._new, new)
        for one in olds if sent else news:
            pairs = [(one, other) for other in news] if sent else [(other, one) for other in olds]
            tries = [list(self._branch(where, *pair, sent, inside)) for pair in pairs]
            yield from min(tries, key=len)

    def _branch(self, where, old, new, sent, inside):
        narrow, wide = (old, new) if sent else (new, old)
        if "type" in wide and wide["type"] != narrow.get("type"):
            yield f"{where} has another type"
            return
        if _values(new) and not (_values(old) or {None}) <= _values(new) and (sent or _values(old)):
            yield f"{where} has lost values"
        for name in set(wide.get("required", ())) - set(narrow.get("required", ())):
            yield f"{where} {name} is {'now required' if sent else 'no longer always there'}"
        if sent and (
            any(new.get(key, inf) < old.get(key, inf) for key in _CEILINGS)
            or any(new.get(key, -inf) > old.get(key, -inf) for key in _FLOORS)
            or new.get("pattern") not in (None, old.get("pattern"))
        ):
            yield f"{where} has tighter limits"
        for name, before in old.get("properties", {}).items():
            if (after := new.get("properties", {}).get(name)) is None:
                yield f"{where} {name} is gone"
            else:
                yield from self.compare(f"{where} {name}", before, after, sent, inside)
        for key in ("items", "additionalProperties"):
            if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
                yield from self.compare(f"{where}[]", old[key], new[key], sent, inside)


def _branches(document, schema):
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [branch for each in choices for branch in _branches(document, each)]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": each} for each in schema["type"]]
    return [schema]


def _values(schema):
    return set(schema.get("enum") or ([schema["const"]] if "const" in schema else ()))
