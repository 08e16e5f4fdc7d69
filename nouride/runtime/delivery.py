"""Empties the outbox: order, splitting, waiting and retrying, written once for every platform."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import structs

from nouride.core.address import Chat
from nouride.core.gateway import (
    Capabilities,
    ChatMoved,
    GatewayError,
    RateLimited,
    Refused,
    Unreachable,
)
from nouride.core.outbound import File, Outbound, Settled, Text
from nouride.policy.splitting import split_markdown
from nouride.runtime.lanes import Lanes
from nouride.runtime.links import Link, Links, LinkState
from nouride.runtime.post import Post
from nouride.runtime.setbacks import Move, Setbacks
from nouride.runtime.stalls import Stalls
from nouride.store.changes import Change, OutboxReady
from nouride.store.copies import Copy
from nouride.store.database import Store, StoreError
from nouride.store.outbox import Parcel
from nouride.store.tables import Tables

log = logging.getLogger(__name__)


class Delivery:
    """One lane a room, so that our bots speak in order. One that must wait is passed over."""

    def __init__(self, store: Store, links: Links, post: Post, move: Move) -> None:
        self._store = store
        self._links = links
        self._setbacks = Setbacks(store, links, post, move)
        self._stalls = Stalls(store, self._setbacks, self._send)
        self._lanes = Lanes(self._drain)
        self._timers: dict[Chat, asyncio.TimerHandle] = {}
        self._followers: dict[Chat, list[Callable[[], None]]] = {}
        store.subscribe(self._on_change)

    def wake(self, chat: Chat) -> None:
        self._followers.setdefault(chat.room, [])
        self._lanes.wake(chat.room)

    def after_sending(self, chat: Chat, follow: Callable[[], None]) -> None:
        """Call `follow` once what the outbox now holds for the chat has been tried."""
        if chat.room in self._followers:
            self._followers[chat.room].append(follow)
        else:
            follow()

    def busy_in(self, chat: Chat) -> list[asyncio.Task[None]]:
        return self._lanes.running(lambda room: room == chat.room)

    async def close(self) -> None:
        """A send that is cut off may be repeated, so those under way get a moment to end."""
        if sending := self._lanes.running(lambda _: True):
            await asyncio.wait(sending, timeout=3)
        await self._lanes.close()

    def _on_change(self, change: Change) -> None:
        if isinstance(change, OutboxReady):
            self.wake(change.room)

    async def _drain(self, room: Chat) -> None:
        if timer := self._timers.pop(room, None):
            timer.cancel()
        passed_over: set[str] = set()
        try:
            while parcel := await self._next(room, passed_over):
                if not await self._try(self._links[parcel.connection], parcel):
                    passed_over.add(parcel.connection)
        finally:
            for follow in self._followers.pop(room, ()):
                follow()

    async def _next(self, room: Chat, passed_over: set[str]) -> Parcel | None:
        """The oldest that can go now. A connection wakes its rooms when it comes online."""
        waits = []
        for parcel in await self._store.read.outbox.heads(room):
            link = self._links.get(parcel.connection)
            if link and link.state is LinkState.ONLINE and link.id not in passed_over:
                if not (wait := link.flood.left(room)):
                    return parcel
                waits.append(wait)
        if waits:
            self._timers[room] = asyncio.get_running_loop().call_later(min(waits), self.wake, room)
        return None

    async def _try(self, link: Link, parcel: Parcel) -> bool:
        """False if the chat cannot be reached for now."""
        try:
            await self._send(link, parcel)
        except Unreachable as error:
            await self._setbacks.keep(parcel, str(error))
            return False
        except ChatMoved as error:
            await self._setbacks.follow(parcel, error.new)
        except RateLimited as error:
            link.flood.start(parcel.chat, error.seconds)
            return True
        except Refused as error:
            if not await self._setbacks.pass_to_another_bot(link, parcel):
                await self._setbacks.give_up(parcel, str(error))
        except GatewayError as error:
            await self._stalls.failed(link, parcel, error)
            return True
        except StoreError:
            raise
        except Exception as error:  # Tried again, it would block the room for good.
            log.exception("%s: a send crashed", link.id)
            await self._setbacks.give_up(parcel, f"an internal error ({type(error).__name__})")
        self._stalls.over(link, parcel)
        return True

    async def _send(self, link: Link, parcel: Parcel) -> None:
        parts, receipts = await self._parts(link, parcel), link.gateway.capabilities.receipts
        for number, part in enumerate(parts[parcel.sent_parts :], parcel.sent_parts + 1):
            key = f"{parcel.id}.{number}"
            if receipts and isinstance(part, Text | File):
                async with self._store.transaction() as tx:  # A receipt can overtake the answer.
                    await tx.unconfirmed.add(key, parcel, part)
            message_id = await link.gateway.send(parcel.chat, parcel.agent, part, key)
            # A full disk must not make the platform's copy go out again and again.
            await self._store.insist(partial(_record, parcel, part, message_id, number, len(parts)))
        if parcel.sent_parts >= len(parts):
            async with self._store.transaction() as tx:
                await tx.outbox.remove(parcel.id)
        if isinstance(parcel.item, File) and not receipts:
            Path(parcel.item.path).unlink(missing_ok=True)

    async def _parts(self, link: Link, parcel: Parcel) -> list[Outbound]:
        match parcel.item:
            case Text() as text:
                return list(split_text(text, link.gateway.capabilities))
            case Settled(ref):
                copies = await self._store.read.copies.of(ref)
                return [
                    Settled(ref, copy.message_id) for copy in copies if copy.connection == link.id
                ]
            case item:
                return [item]


async def _record(
    parcel: Parcel, part: Outbound, message_id: str, number: int, total: int, tx: Tables
) -> None:
    if isinstance(part, Text) and (part.ref or not parcel.chat.direct):
        key = part.ref or f"sent:{parcel.id}.{number}"
        await tx.copies.add(Copy(key, parcel.connection, parcel.chat, message_id, parcel.agent))
    if number == total:
        await tx.outbox.remove(parcel.id)
    else:
        await tx.outbox.advance(parcel.id, number)


def split_text(text: Text, capabilities: Capabilities) -> list[Text]:
    """The buttons and the ref go with the last part."""
    limit = (text.buttons and capabilities.button_text_limit) or capabilities.text_limit
    pieces = split_markdown(text.text, limit)
    return [
        *(structs.replace(text, text=piece, buttons=(), ref="") for piece in pieces[:-1]),
        *(structs.replace(text, text=piece) for piece in pieces[-1:]),
    ]
