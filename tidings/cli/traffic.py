"""Stored traffic, read through the API for a plan."""

import time
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from tidings.cli.api import Api, ApiError, segment
from tidings.cli.collector import tune_collector
from tidings.model.broadcast import Topic
from tidings.model.keys import Member, Tenant
from tidings.model.times import format_instant
from tidings.model.traffic import TrafficAnswer, TrafficEvents, TrafficFacts, TrafficOutcome

# Small enough that no page holds up the server's other requests.
_PAGE = 250
_TRIES, _PAUSE = 120, 0.5


class PatientApi(Api):
    """A key may have a rate, and a plan makes many requests."""

    def call(self, method: str, path: str, body: object = None, /, **query: Any) -> Any:
        for _ in range(_TRIES - 1):
            try:
                return super().call(method, path, body, **query)
            except ApiError as error:
                if error.status != 429:
                    raise
            time.sleep(_PAUSE)
        return super().call(method, path, body, **query)


def connect() -> "StoredTraffic":
    """For a plan's second process, until that ends."""
    tune_collector()
    return StoredTraffic(PatientApi())


class StoredTraffic:
    def __init__(self, api: PatientApi) -> None:
        self._api = api

    def events(self, since: datetime) -> Iterator[TrafficEvents]:
        pages = self._api.pages("/v1/traffic/events", since=format_instant(since), limit=_PAGE)
        return map(TrafficEvents.model_validate, pages)

    def outcomes(self, first: int, last: int) -> Iterator[TrafficOutcome]:
        items = self._api.items("/v1/traffic/outcomes", first=first, last=last, limit=2 * _PAGE)
        return map(TrafficOutcome.model_validate, items)

    def answers(self, first: int, last: int) -> Iterator[TrafficAnswer]:
        items = self._api.items("/v1/traffic/answers", first=first, last=last, limit=_PAGE)
        return map(TrafficAnswer.model_validate, items)

    def members(self, topic: Topic) -> Iterator[str]:
        path = f"/v1/topics/{segment(topic.name)}/members"
        return self._api.items(path, tenant=topic.tenant or None, limit=1000)

    def look_up(
        self, people: Collection[Member], tenants: Collection[Tenant], addresses: Collection[str]
    ) -> TrafficFacts:
        body = {"people": [each._asdict() for each in people]}
        rest = {"tenants": list(tenants), "addresses": list(addresses)}
        found = self._api.call("POST", "/v1/traffic/look-up", body | rest)
        return TrafficFacts.model_validate(found)
