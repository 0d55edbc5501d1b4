"""Field types shared by the API's and the config's models, and their error messages."""

from datetime import datetime, time, timedelta
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar
from unicodedata import normalize

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import ErrorDetails

from tidings.model import durations, times
from tidings.model.errors import FieldError, Invalid
from tidings.model.errors import path_of as path_of

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
# Looking for a close name is slow, and a body can hold a hundred thousand unknown ones.
_MOST_ERRORS, _SUGGESTED, _MOST_LISTED = 100, 5, 20_000

NAME_ADVICE = "a name is up to 64 letters, digits, '.', '-' and '_', and starts with no sign"
_ADVICE: dict[str, str] = {}


class Model(BaseModel):
    """Input that refuses unknown fields and never changes once read."""

    # Built at its first use, since a command uses few of them.
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True
    )


def matching(pattern: str, advice: str) -> StringConstraints:
    """A pattern for a text field, and what a mismatch is told in place of the pattern."""
    _ADVICE[pattern] = advice
    return StringConstraints(pattern=pattern)


def message_of(error: ErrorDetails) -> str:
    advice = _ADVICE.get(error.get("ctx", {}).get("pattern", ""))
    return advice or error["msg"].removeprefix("Value error, ")


def digits(value: object) -> object:
    return str(value) if type(value) is int and abs(value) < 10**255 else value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _text(example: str, **more: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "examples": [example], **more})


def _positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("this duration must be longer than zero")
    return duration


def _signed_duration(text: object) -> timedelta:
    return durations.parse_duration(text, signed=True)


_DURATION_TEXT = PlainSerializer(durations.format_duration, return_type=str)

Id = Annotated[
    str,
    StringConstraints(min_length=1, max_length=255),
    matching(r"^[^\x00]*$", "take out the NUL character"),
    BeforeValidator(digits, json_schema_input_type=str | int),
]
# Names chosen in the config. They appear in lanes, queue names and URLs.
Name = Annotated[str, matching(r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$", NAME_ADVICE)]
Duration = Annotated[
    timedelta, PlainValidator(lambda v: durations.parse_duration(v)), _DURATION_TEXT, _text("15m")
]
Period = Annotated[Duration, AfterValidator(_positive)]
Offset = Annotated[timedelta, PlainValidator(_signed_duration), _DURATION_TEXT, _text("-24h")]
RateField = Annotated[
    durations.Rate,
    PlainValidator(durations.parse_rate),
    PlainSerializer(str, return_type=str),
    _text("50/s"),
]
Instant = Annotated[
    datetime,
    PlainValidator(lambda v: times.parse_instant(v)),
    PlainSerializer(times.format_instant, return_type=str),
    _text("2027-01-05T09:00:00Z", format="date-time"),
]
WallTime = Annotated[
    time,
    PlainValidator(times.parse_wall_time),
    PlainSerializer(times.format_wall_time, return_type=str),
    _text("22:00"),
]
ZoneName = Annotated[str, AfterValidator(times.parse_zone_name)]


class _OneOrMany:
    """Lets a single value stand for a list of one, in the JSON Schema too."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        many: dict[str, Any] = handler(schema)
        return many if handler.mode == "serialization" else {"anyOf": [many["items"], many]}


OneOrMany = Annotated[tuple[T, ...], BeforeValidator(_listed), _OneOrMany()]
# Names, or patterns such as `order.*`.
EventTypes = Annotated[
    OneOrMany[Annotated[str, StringConstraints(min_length=1, max_length=255)]], Field(min_length=1)
]


def suggest(name: object, known: Any) -> str:
    """A "did you mean" clause to append to a message, or nothing."""
    names = {str(each).lower(): str(each) for each in known}
    close = get_close_matches(normalize("NFKC", str(name)[:64]).lower(), names, n=1)
    return f"; did you mean {names[close[0]]!r}?" if close else ""


def field_errors(error: ValidationError, model: type[BaseModel]) -> list[FieldError]:
    if (count := error.error_count()) > _MOST_LISTED:
        # Pydantic lists all or none.
        return [FieldError("", f"{count:,} fields are unknown or wrong; is this the right shape?")]
    found: list[FieldError] = []
    for each in error.errors(include_url=False, include_input=False)[:_MOST_ERRORS]:
        location, message = each["loc"], message_of(each)
        if each["type"] == "extra_forbidden":
            known = model.model_fields if len(location) == 1 and len(found) < _SUGGESTED else ()
            message = "unknown field" + suggest(location[-1], known)
        elif each["type"] == "missing":
            message = "this field is required"
        elif each["type"] == "model_type":
            message = "send a JSON object"
        found.append(FieldError(path_of(location), message))
    return found


def validate(model: type[M], value: object, **context: object) -> M:
    """Read `value` as `model`, or raise `Invalid` naming each wrong field."""
    try:
        return model.model_validate(value, context=context)
    except ValidationError as error:
        raise Invalid(field_errors(error, model)) from None
