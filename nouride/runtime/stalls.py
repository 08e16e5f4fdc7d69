"""A send that keeps failing. The platform may be down, or never take this one message.

Its errors do not say which, so a later message is tried. Only if that goes through is the first
given up: an outage, however long, loses nothing.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from nouride.core.gateway import GatewayError, RateLimited
from nouride.policy.backoff import backoff
from nouride.runtime.links import Link
from nouride.runtime.setbacks import Setbacks
from nouride.store.database import Store
from nouride.store.outbox import Parcel

log = logging.getLogger(__name__)
_TRIES_ALONE = 9  # About four minutes.
_TRIES_ONCE_OVERTAKEN = 3  # The outage may have ended between the two sends.


@dataclass
class _Stall:
    failures: int = 0
    overtaken: bool = False


@dataclass(frozen=True)
class Stalls:
    store: Store
    setbacks: Setbacks
    send: Callable[[Link, Parcel], Awaitable[None]]
    _stalls: dict[int, _Stall] = field(default_factory=dict)

    async def failed(self, link: Link, parcel: Parcel, error: GatewayError) -> None:
        log.warning("%s: a send to %s failed: %s", link.id, parcel.chat.key, error)
        link.warn("sending", f"Replies are being kept: {error}")
        stall = self._stalls.setdefault(parcel.id, _Stall())
        stall.failures += 1
        if stall.overtaken and stall.failures >= _TRIES_ONCE_OVERTAKEN:
            await self.setbacks.give_up(parcel, f"it kept failing, unlike a later one: {error}")
            self.over(link, parcel)
        elif stall.failures >= _TRIES_ALONE and await self._overtake(link, parcel, stall):
            self._stalls[parcel.id] = _Stall(overtaken=True)
        else:
            link.flood.start(parcel.chat, backoff(stall.failures, first=1, longest=300))

    def over(self, link: Link, parcel: Parcel) -> None:
        self._stalls.pop(parcel.id, None)
        link.warn("sending", "")

    async def _overtake(self, link: Link, parcel: Parcel, stall: _Stall) -> bool:
        if not (later := await self.store.read.outbox.behind(parcel)):
            return False
        try:
            # Each in turn, since the very next may have the same fault.
            await self.send(link, later[(stall.failures - _TRIES_ALONE) % len(later)])
        except GatewayError as error:
            if isinstance(error, RateLimited):
                link.flood.start(parcel.chat, error.seconds)
            return False
        return True
