"""The client's keyword arguments, against the fields that the server reads."""

import pytest

from tidings.client import arguments
from tidings.model.announcement import AnnouncementIn
from tidings.model.schedule import ScheduleIn
from tidings.queries.deliveries import DeliveryFilter
from tidings.queries.events import EventQuery
from tidings.queries.stats import StatsQuery
from tidings.tenants.accounts import TenantIn
from tidings.web.routes.recipients import RecipientIn, RecipientPreferences


@pytest.mark.parametrize(
    ("keywords", "model", "passed_otherwise"),
    [
        (arguments.EventFilters, EventQuery, {"limit", "cursor"}),
        (arguments.DeliveryFilters, DeliveryFilter, set()),
        (arguments.StatsFilters, StatsQuery, {"by", "limit", "cursor"}),
        (arguments.ProfileFields, RecipientIn, {"id"}),
        (arguments.PreferenceFields, RecipientPreferences, set()),
        (arguments.TenantFields, TenantIn, {"id"}),
        (arguments.AnnouncementFields, AnnouncementIn, {"topic", "template"}),
        (arguments.ScheduleFields, ScheduleIn, {"cron", "event"}),
    ],
)
def test_a_type_checker_allows_every_field_that_the_server_takes(keywords, model, passed_otherwise):
    assert keywords.__annotations__.keys() == model.model_fields.keys() - passed_otherwise
