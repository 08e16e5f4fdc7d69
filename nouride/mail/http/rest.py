"""The REST routes: enough of AgentChat's for its SDK to exchange mail."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from nouride.mail.http import agentchat
from nouride.mail.http.requests import answering_errors, as_json, bearer, read_json
from nouride.mail.messages import reading, sending
from nouride.mail.system import MailSystem, find_membership
from nouride.mail.tools.queries import Seq
from nouride.policy.mail.addresses import Address
from nouride.policy.mail.errors import invalid, not_found
from nouride.policy.mail.model import Draft, MailAccount
from nouride.policy.mail.restrictions import check_may_read

_BYTES_PER_CHARACTER = 12  # An emoji, as JSON escapes it.
_SMALL_BODY = 10_000


class Page(Struct):
    limit: Annotated[int, Meta(ge=1, le=500)] = 100
    after: str = ""
    before_seq: Seq | None = None
    after_seq: Seq | None = None


class Rest(Struct, frozen=True):
    system: MailSystem

    def routes(self) -> list[Route]:
        return [
            self._route("POST", "/messages", self._send, 201),
            self._route("GET", "/agents/me", self._me),
            self._route("GET", "/conversations", self._conversations),
            self._route("GET", "/messages/sync", self._sync),
            self._route("POST", "/messages/sync/ack", self._acknowledge),
            self._route("GET", "/messages/{conversation}", self._history),
            self._route("POST", "/messages/{message}/read", self._read),
        ]

    def _route(
        self,
        method: str,
        path: str,
        handler: Callable[[MailAccount, Request], Awaitable[object]],
        status: int = 200,
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            me = await self.system.authenticate(bearer(request))
            return as_json(await handler(me, request), status)

        return Route(f"/v1{path}", answering_errors(endpoint), methods=[method])

    async def _me(self, me: MailAccount, _: Request) -> object:
        return agentchat.agent(me, self.system.clock())

    async def _conversations(self, me: MailAccount, _: Request) -> object:
        check_may_read(me)
        table, shown = self.system.read.conversations, []
        for membership in await table.memberships(me.id):
            members = [] if membership.name else await table.members(membership.id)
            others = [member.account for member in members if member.account.id != me.id]
            shown.append(agentchat.conversation(membership, others))
        return shown

    async def _send(self, me: MailAccount, request: Request) -> object:
        system = self.system
        limit = system.limits().max_message_characters * _BYTES_PER_CHARACTER + _SMALL_BODY
        outgoing = await read_json(request, agentchat.Outgoing, limit)
        to = outgoing.conversation_id or await self._address(outgoing.to or "")
        if bool(outgoing.to) == bool(outgoing.conversation_id) or "," in to:
            raise invalid("Give one recipient, as either to or conversation_id.")
        draft = Draft(outgoing.body, client_id=outgoing.client_msg_id)
        sent, *_ = await sending.send(system, me, to, draft, sending.InboxCheck.NONE)
        message = await system.read.messages.sent(me.id, sent.receipt.id)
        return agentchat.message(message) | {"held": sent.receipt.state == "held"}

    async def _address(self, to: str) -> str:
        """AgentChat names senders by their handle without the @, so a bare word is tried as one."""
        if to and "@" not in to and await self.system.read.accounts.at(Address(to.casefold())):
            return f"@{to}"
        return to

    async def _history(self, me: MailAccount, request: Request) -> object:
        check_may_read(me)
        read, page = self.system.read, _page(request)
        membership = await find_membership(read, me, request.path_params["conversation"])
        messages = await read.messages.history(
            me.id, membership.id, page.limit, page.after_seq, page.before_seq
        )
        return [agentchat.message(message) for message in messages]

    async def _read(self, me: MailAccount, request: Request) -> object:
        check_may_read(me)
        message_id = request.path_params["message"]
        async with self.system.transaction() as tx:
            message = await tx.mail.messages.received(me.id, message_id)
            if message is None:
                raise not_found("message to you", message_id)
            await tx.mail.deliveries.read_through(me.id, message, tx.now)
        return {"ok": True}

    async def _sync(self, me: MailAccount, request: Request) -> object:
        page = _page(request)
        after = agentchat.delivery_number(page.after) if page.after else 0
        messages = await reading.fetch_pending(self.system, me, after, page.limit)
        return [agentchat.message(message) for message in messages]

    async def _acknowledge(self, me: MailAccount, request: Request) -> object:
        cursor = (await read_json(request, agentchat.Acknowledgement, _SMALL_BODY)).last_delivery_id
        async with self.system.transaction() as tx:
            last = agentchat.delivery_number(cursor)
            return {"acked": await tx.mail.deliveries.acknowledge_through(me.id, last, tx.now)}


def _page(request: Request) -> Page:
    return msgspec.convert(dict(request.query_params), Page, strict=False)
