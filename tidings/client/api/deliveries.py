"""Deliveries and their figures."""

from typing import Unpack

from tidings.client import answers
from tidings.client.arguments import (
    DeliveryFilters,
    StatsFilters,
)
from tidings.client.calls import Call, listing, operation, query, segment
from tidings.model.emitting import AnyId


class Deliveries:
    @operation
    def get_delivery(self, id: AnyId) -> Call[answers.Delivery]:
        return Call("GET", f"/v1/deliveries/{segment(id)}", answers.Delivery.read)

    @listing
    def list_deliveries(self, **filters: Unpack[DeliveryFilters]) -> Call[answers.Delivery]:
        return Call("GET", "/v1/deliveries", answers.Delivery.read, query=query(filters))

    @operation
    def retry_delivery(self, id: AnyId) -> Call[answers.Delivery]:
        """Replay a dead, failed or unknown delivery. A call with no answer is not repeated."""
        path = f"/v1/deliveries/{segment(id)}/retry"
        return Call("POST", path, answers.Delivery.read, repeatable=False)

    @listing
    def stats(self, *by: str, **filters: Unpack[StatsFilters]) -> Call[answers.Figures]:
        """The figures, summed by keys such as `"rule", "day"`. Without any, the one total."""
        asked = query({"by": ",".join(by) or None, **filters})
        return Call("GET", "/v1/stats", answers.Figures.read, query=asked)
