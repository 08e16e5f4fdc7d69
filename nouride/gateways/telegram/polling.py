"""The poll loop. Each poll confirms the updates before it, so they are committed first."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any, cast
from urllib.parse import urlencode

from telegram import Update

from nouride.core.gateway import GatewayError, Host, Refused
from nouride.core.inbound import Inbound
from nouride.core.system.timers import scaled
from nouride.gateways.errors import UNREADABLE, BadToken, skip_unreadable, unshown
from nouride.gateways.telegram.backlog import Backlog
from nouride.gateways.telegram.client import Client
from nouride.gateways.telegram.parsing import KINDS, event_of

_POLL_PAUSE_SECONDS = 0.25  # A poll returns at once while an update is unconfirmed.
_ESSENTIALS = (
    *("message_id", "date", "chat", "from", "sender_chat"),
    *("message_thread_id", "is_topic_message", "forward_origin"),
)


class Poller:
    def __init__(self, connection: str, client: Client, host: Host, poll_seconds: int) -> None:
        self._connection = connection
        self._client = client
        self._host = host
        self._poll_seconds = poll_seconds

    async def run(self, committed: Callable[[Update], None]) -> None:
        backlog, wait = Backlog(), 0  # The first poll only proves that polling works.
        while True:
            shown = await self._fetch(backlog.offset, wait)
            new = self._decoded([raw for raw in shown if backlog.is_new(raw["update_id"])])
            ready = backlog.take([raw["update_id"] for raw in shown], new, time.monotonic())
            if events := self._events(ready):
                await self._host.receive(events)
            for updates in ready:
                committed(updates[0])
            if backlog.holding:
                await asyncio.sleep(scaled("pacing", _POLL_PAUSE_SECONDS))
            wait = 0 if backlog.holding else self._poll_seconds

    async def _fetch(self, offset: int | None, wait: int) -> list[dict[str, Any]]:
        """Not `Bot.get_updates`, which fails a whole batch for one update that it cannot read."""
        query = {"timeout": wait, "allowed_updates": json.dumps(KINDS)}
        query |= {} if offset is None else {"offset": offset}
        url = f"{self._client.bot.base_url}/getUpdates?{urlencode(query)}"
        try:
            with self._client.errors():
                shown = await self._client.polls.post(url, read_timeout=self._poll_seconds * 1.5)
        except BadToken as error:
            raise Refused(str(error)) from None
        except GatewayError as error:
            # Each reconnection shows as online until its poll fails, so a warning stays up.
            self._host.warn("poll", "No messages are coming in: the last poll failed.")
            raise (GatewayError(str(error)) if isinstance(error, Refused) else error) from None
        self._host.alive()
        self._host.warn("poll", "")
        return cast(list[dict[str, Any]], shown)

    def _decoded(self, shown: list[dict[str, Any]]) -> list[Update]:
        updates = []
        for raw in shown:
            with skip_unreadable(self._host, f"Update {raw['update_id']}"):
                updates.append(self._update(raw))
        return updates

    def _update(self, raw: dict[str, Any]) -> Update:
        try:
            update = Update.de_json(raw, self._client.bot)
            event_of([update], self._connection, self._client.id)  # This can fail too.
            return update
        except UNREADABLE:  # One odd field must not cost the message.
            message = {key: raw["message"][key] for key in _ESSENTIALS if key in raw["message"]}
            words = raw["message"].get("text") or raw["message"].get("caption") or ""
            message["text"] = f"{words}\n{unshown()}".strip()
            return Update.de_json(raw | {"message": message}, self._client.bot)

    def _events(self, ready: list[list[Update]]) -> list[Inbound]:
        events = []
        for updates in ready:
            with skip_unreadable(self._host, f"Update {updates[0].update_id}"):
                if event := event_of(updates, self._connection, self._client.id):
                    events.append(event)
        return events
