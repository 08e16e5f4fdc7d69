"""The hop limit, which ends every chain of agents, through tags and `ask_agent` alike."""

from msgspec import Struct

from nouride.config.settings import RoomSettings
from nouride.core.room import Reason, Route


class Handover(Struct, frozen=True):
    route: Route
    hops: int  # The count afterwards. One past the limit means that the room has been told.
    announce_limit: bool = False


def hand_over(tagged: tuple[str, ...], speaker: str, hops: int, settings: RoomSettings) -> Handover:
    """A message from an agent or an allowed bot wakes those it tags, up to the hop limit."""
    wanted = tuple(agent for agent in tagged if agent != speaker)
    if not wanted:
        return Handover(Route((), Reason.UNTAGGED), hops)
    if not settings.mentions_enabled:
        return Handover(Route((), Reason.HANDOVERS_OFF), hops)
    limit = settings.mention_max_hops
    woken = wanted[: max(limit - hops, 0)]
    if woken == wanted:
        return Handover(Route(woken, Reason.TAGGED), hops + len(woken))
    route = Route(woken, Reason.TAGGED if woken else Reason.HOP_LIMIT)
    return Handover(route, max(hops, limit + 1), announce_limit=hops <= limit)
