"""What pages call. The dashboard holds no rules of its own."""

from msgspec import Struct

from nouride.gateways.dashboard.gateway import DashboardGateway
from nouride.knowledge.live_config import LiveConfig
from nouride.runtime.connections.registry import Connections
from nouride.runtime.events.intake import EventIntake
from nouride.runtime.outbound.outbox import Outbox
from nouride.runtime.owner.drafts import Drafts
from nouride.runtime.owner.operations import OwnerOperations
from nouride.runtime.owner.status import Status
from nouride.runtime.processes.manager import Processes
from nouride.runtime.spending.budget import Budget
from nouride.store.database import Store


class DashboardServices(Struct, frozen=True, kw_only=True):
    store: Store
    config: LiveConfig
    connections: Connections
    outbox: Outbox
    status: Status
    owner: OwnerOperations
    drafts: Drafts
    processes: Processes
    budget: Budget
    chat: DashboardGateway
    events: EventIntake
