"""Every operation of the API, written once for both clients."""

from tidings.client.api.deliveries import Deliveries
from tidings.client.api.events import Events
from tidings.client.api.inbox import Inbox
from tidings.client.api.recipients import Recipients
from tidings.client.api.suppressions import Suppressions
from tidings.client.api.tenants import Tenants


class Api(Events, Deliveries, Recipients, Inbox, Suppressions, Tenants):
    pass
