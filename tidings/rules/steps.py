"""The config's `rules`, and their steps."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    model_validator,
)

from tidings.model.cron import Cron
from tidings.model.delivery import Channel
from tidings.model.fields import Duration, EventTypes, Model, Name, Offset, OneOrMany, Period
from tidings.model.ids import digest
from tidings.templates.expression import ExpressionField

DEFAULT_CATEGORY = "default"
_NEVER_CLOSES = 'say when the digest closes: window: 15m, idle: 5m or at: "0 9 * * *"'
_MOST_STEPS, _DEEPEST = 100, 5

Channels = Annotated[OneOrMany[Channel], Field(min_length=1)]
_Matched = Annotated[OneOrMany[Literal["recipient", "key"]], Field(min_length=1)]


def _result_name(text: str) -> str:
    if not (text.isascii() and text.isidentifier() and len(text) <= 64 and text[0] != "_"):
        raise ValueError("use letters, digits and _, starting with a letter, as in steps.NAME")
    return text


_ResultName = Annotated[str, AfterValidator(_result_name)]


class Trigger(Model):
    """Later events that concern a run: they cancel it, or it waits for one."""

    event: EventTypes
    match: _Matched = ("recipient", "key")
    when: ExpressionField | None = None

    @cached_property
    def name(self) -> str:
        """The same in every rule and config version that means the same events."""
        return digest(sorted(set(self.event)), sorted(set(self.match)), self.when).hex()

    def __str__(self) -> str:
        return " or ".join(self.event) + (f" where {self.when}" if self.when else "")


class Wait(Model):
    duration: Duration | None = None
    until: ExpressionField | None = None
    offset: Offset = timedelta(0)
    if_past: Literal["skip", "continue"] = "skip"
    for_: EventTypes | None = Field(default=None, alias="for")
    match: _Matched = ("recipient", "key")
    when: ExpressionField | None = None
    timeout: Period | None = None
    as_: _ResultName | None = Field(default=None, alias="as")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.duration, self.until, self.for_).count(None) != 2:
            raise ValueError(
                "write a duration such as 10m, or {until: data.starts_at}, "
                "or {for: order.paid, timeout: 1d}"
            )
        if self.for_ and not self.timeout:
            raise ValueError("say how long to wait for the event at most, as in timeout: 3d")
        given = self.model_fields_set & {"match", "when", "timeout", "as_"}
        if given and not self.for_:
            raise ValueError(f"{min(given).rstrip('_')} only applies with for")
        return self

    @cached_property
    def trigger(self) -> Trigger | None:
        return Trigger(event=self.for_, match=self.match, when=self.when) if self.for_ else None


class FetchSpec(Model):
    source: Name
    as_: _ResultName | None = Field(default=None, alias="as")
    on_error: Literal["stop", "continue"] = "stop"

    @property
    def name(self) -> str:
        return self.as_ or self.source


class Gathering(Model):
    """When a digest closes."""

    window: Period | None = None
    at: Cron | None = None
    idle: Period | None = None
    max: int | None = Field(default=None, ge=1)
    lead: bool = False
    # Digests that close `at` a time do so within this much after it. Unset: see `digests`.
    spread: Duration | None = None

    @property
    def gathers(self) -> bool:
        return bool(self.window or self.at or self.idle)

    @model_validator(mode="after")
    def _closes(self) -> Self:
        if self.window and self.at:
            raise ValueError("give either window or at, not both")
        if (self.max or self.lead) and not self.gathers:
            raise ValueError(_NEVER_CLOSES)
        if self.spread is not None and not self.at:
            raise ValueError("spread only applies with at")
        return self


class DigestSpec(Gathering):
    # Whether the recipient's choice among the category's `frequencies` says when it closes.
    frequency: bool = False
    by: ExpressionField | None = None
    unless: ExpressionField | None = None

    @model_validator(mode="after")
    def _one_timing(self) -> Self:
        if not (self.frequency or self.gathers):
            raise ValueError(_NEVER_CLOSES)
        if self.frequency and self.gathers:
            given = " and ".join(name for name in Gathering.model_fields if getattr(self, name))
            raise ValueError(f"the category's frequencies say when this closes; move {given} there")
        return self


def _wait(value: object) -> object:
    return value if isinstance(value, dict | Wait) else {"duration": value}


class Step(Model):
    send: Channels | None = None
    send_first: Channels | None = None
    wait: Annotated[Wait, BeforeValidator(_wait, json_schema_input_type=Wait | str)] | None = None
    digest: DigestSpec | None = None
    fetch: FetchSpec | None = None
    if_: ExpressionField | None = Field(default=None, alias="if")
    then: OneOrMany["Step"] = ()
    else_: OneOrMany["Step"] = Field(default=(), alias="else")
    stop: Literal[True] | None = None
    to: ExpressionField | None = None
    when: ExpressionField | None = None
    template: Name | None = None
    fallback_after: Period = timedelta(seconds=30)
    until: Literal["delivered"] | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        kinds = self.send, self.send_first, self.wait, self.digest, self.fetch, self.if_, self.stop
        if (self.then or self.else_) and not self.if_:
            raise ValueError("then and else stand beside an if, in the same step")
        if sum(each is not None for each in kinds) != 1:
            raise ValueError(
                "a step needs exactly one of send, send_first, wait, digest, fetch, if and stop"
            )
        if self.if_ and not (self.then or self.else_):
            raise ValueError("give the steps to take if it is true, under then")
        if self.if_ and self.when:
            raise ValueError("an if takes no when; join the two conditions with and")
        for key in ("template", "to"):
            if getattr(self, key) and not self.channels:
                raise ValueError(f"{key} only applies to send and send_first")
        if "fallback_after" in self.model_fields_set and not self.send_first:
            raise ValueError("fallback_after only applies to send_first")
        if self.until and not self.send_first:
            raise ValueError("until: delivered only applies to send_first")
        # In `send_first` a channel may come again for its next provider, but for these.
        single = Channel.PUSH, Channel.WEBHOOK, Channel.INBOX
        once = self.send or [each for each in self.channels if each in single]
        if len(set(once)) < len(once):
            raise ValueError("a channel is listed twice; remove one")
        return self

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.send or self.send_first or ()

    @property
    def sets(self) -> str | None:
        """The NAME of the `steps.NAME` that it sets."""
        return self.fetch.name if self.fetch else self.wait.as_ if self.wait else None


class Placed(NamedTuple):
    """A step, wherever it stands among the branches."""

    step: Step
    # Within its rule, as `("steps", 1, "then", 0)`.
    path: tuple[str | int, ...]
    # Those that a run may have done before it, in order.
    earlier: tuple[Step, ...]


def _placed(
    steps: Sequence[Step], path: tuple[str | int, ...], earlier: tuple[Step, ...]
) -> Iterator[Placed]:
    for index, step in enumerate(steps):
        yield Placed(step, at := (*path, index), earlier)
        inner = [
            *_placed(step.then, (*at, "then"), earlier),
            *_placed(step.else_, (*at, "else"), earlier),
        ]
        yield from inner
        earlier = (*earlier, step, *(each.step for each in inner))


class Dedupe(Model):
    # Unset: any two events of the rule for one recipient are duplicates.
    key: ExpressionField | None = None
    window: Period


def _cancel_on(value: object) -> object:
    return {"event": value} if isinstance(value, str) else value


class Rule(Model):
    event: EventTypes
    category: Name = DEFAULT_CATEGORY
    when: ExpressionField | None = None
    shadow: bool = False
    dedupe: Dedupe | None = None
    cancel_on: OneOrMany[
        Annotated[Trigger, BeforeValidator(_cancel_on, json_schema_input_type=Trigger | str)]
    ] = ()
    steps: Annotated[OneOrMany[Step], Field(min_length=1, max_length=_MOST_STEPS)]

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if len(self.placed) > _MOST_STEPS:
            raise ValueError(f"a rule has at most {_MOST_STEPS} steps, with those in branches")
        if any(len(each.path) > 2 * (_DEEPEST + 1) for each in self.placed):
            raise ValueError(f"ifs nest at most {_DEEPEST} deep; join conditions, or use stop")
        return self

    @cached_property
    def placed(self) -> tuple[Placed, ...]:
        return tuple(_placed(self.steps, ("steps",), ()))

    @property
    def sends(self) -> list[Step]:
        return [each.step for each in self.placed if each.step.channels]

    @cached_property
    def meets_others(self) -> bool:
        """Whether its runs lock keys that they share with other events."""
        steps = [each.step for each in self.placed]
        return bool(self.dedupe or any(s.digest or (s.wait and s.wait.trigger) for s in steps))

    @cached_property
    def frozen_steps(self) -> str:
        """The steps as a run keeps them."""
        return STEPS.dump_json(
            self.steps, by_alias=True, exclude_unset=True, exclude_none=True
        ).decode()


STEPS = TypeAdapter(tuple[Step, ...], config={"defer_build": True})
