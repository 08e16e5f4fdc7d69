"""The two subscriptions: a WebSocket that carries mail, and a feed that only announces it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from nouride.mail.http import agentchat
from nouride.mail.http.requests import answering_errors, as_mail_error, bearer
from nouride.mail.http.signed_urls import SignedUrls
from nouride.mail.messages import reading
from nouride.mail.system import MailSystem
from nouride.policy.mail.errors import Code, MailError
from nouride.policy.mail.model import MailAccount
from nouride.runtime.tasks import cancel_and_wait

_HELLO_SECONDS = 10
_HEARTBEAT_SECONDS = 20
# The SDK does not reconnect after the first two.
_CLOSE_CODES = {Code.UNAUTHORIZED: 4401, Code.ACCOUNT_SUSPENDED: 4403, Code.VALIDATION_ERROR: 1007}


class Frame(Struct):
    type: str
    api_key: str = ""
    capabilities: tuple[str, ...] = ()
    message_id: str = ""


class Streams(Struct, frozen=True):
    system: MailSystem
    signed_urls: SignedUrls

    def routes(self) -> list[BaseRoute]:
        return [
            WebSocketRoute("/v1/ws", self._socket),
            Route("/listen", answering_errors(self._feed)),
            Route("/listen/{signature}", answering_errors(self._feed)),
        ]

    async def _socket(self, socket: WebSocket) -> None:
        await socket.accept()
        try:
            await self._serve_socket(socket)
        except WebSocketDisconnect:
            return
        except Exception as error:
            no_hello = isinstance(error, TimeoutError)
            code = Code.UNAUTHORIZED if no_hello else as_mail_error(error).code
            with contextlib.suppress(RuntimeError, WebSocketDisconnect):  # The client has left.
                await socket.close(_CLOSE_CODES.get(code, 1011), code)

    async def _serve_socket(self, socket: WebSocket) -> None:
        async with asyncio.timeout(_HELLO_SECONDS):
            hello = await _receive(socket)
        me = await self.system.authenticate(hello.api_key)
        acknowledges = "ack" in hello.capabilities
        async with self._subscription(me) as changed:
            await socket.send_json({"type": "hello.ok", "capabilities": ["ack"] * acknowledges})
            pushing = self._push(socket, me, changed, acknowledges)
            await _first_of(pushing, self._read_acks(socket, me))

    async def _push(
        self, socket: WebSocket, me: MailAccount, changed: asyncio.Event, acknowledges: bool
    ) -> None:
        """Sends the backlog first, because the SDK drops mail that arrives after newer mail."""
        system, last = self.system, 0
        while True:
            changed.clear()
            me = await system.refreshed(me)
            messages = await reading.fetch_pending(system, me, last, reading.PAGE)
            for message in messages:
                frame = {"type": "message.new", "payload": agentchat.message(message)}
                await socket.send_text(msgspec.json.encode(frame).decode())
                last = message.delivery or last
            if messages and not acknowledges:
                async with system.transaction() as tx:
                    await tx.mail.deliveries.mark_seen(messages, tx.now)
            if len(messages) < reading.PAGE:
                await changed.wait()

    async def _read_acks(self, socket: WebSocket, me: MailAccount) -> None:
        while True:
            if (frame := await _receive(socket)).type == "ack":
                async with self.system.transaction() as tx:
                    await tx.mail.deliveries.acknowledge(me.id, frame.message_id, tx.now)

    async def _feed(self, request: Request) -> Response:
        if signature := request.path_params.get("signature"):
            me = await self.system.refreshed(self.signed_urls.redeem("listen", signature).account)
        else:
            me = await self.system.authenticate(bearer(request))
        return StreamingResponse(self._arrivals(me), media_type="text/plain")

    async def _arrivals(self, me: MailAccount) -> AsyncIterator[str]:
        """Names each message without its content, so it stays unseen. Empty lines keep it alive."""
        system, last = self.system, 0
        async with self._subscription(me) as changed:
            while True:
                changed.clear()
                try:
                    awake = (await system.refreshed(me)).receives
                except MailError:
                    return
                arrivals = await system.read.wakes.arrivals(me.id, last) if awake else []
                last = arrivals[-1][0] if arrivals else last
                lines = (f"New mail from @{handle}: {message}\n" for _, message, handle in arrivals)
                yield "".join(lines) or "\n"
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        await changed.wait()

    @contextlib.asynccontextmanager
    async def _subscription(self, me: MailAccount) -> AsyncIterator[asyncio.Event]:
        with self.system.presence.listening(me.id, subscribed=True) as changed:
            if not me.has_subscribed:
                async with self.system.transaction() as tx:
                    await tx.mail.accounts.note_subscription(me.id)
            yield changed


async def _receive(socket: WebSocket) -> Frame:
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return msgspec.json.decode(event.get("text") or event.get("bytes") or "", type=Frame)


async def _first_of(*jobs: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_and_wait(tasks)
    errors = [task.exception() for task in done]  # asyncio logs any that is not retrieved.
    if error := next(filter(None, errors), None):
        raise error
