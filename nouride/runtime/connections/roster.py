"""Which agents are in a room, by what names they go there, and whose bot speaks for each."""

import asyncio
import logging
from collections.abc import Iterable

from msgspec import Struct

from nouride.core.address import Account, Chat, Conversation, Origin
from nouride.core.inbound import Message
from nouride.core.outbound import Mention
from nouride.knowledge.live_config import LiveConfig
from nouride.policy.rooms.who_answers import Room, names_of, opens_with_person
from nouride.policy.tags import tagged, tags_in
from nouride.runtime.connections.registry import Connection, Connections, ConnectionState
from nouride.store.database import Store
from nouride.store.tables import Tables

log = logging.getLogger(__name__)
_PRESENCE_SECONDS = 2.0  # Intake waits this long at most; some platforms want an answer in three.
_LINES_FOR_ROUTING = 50


class Roster(Struct, frozen=True):
    store: Store
    config: LiveConfig
    connections: Connections

    async def check_presence(self, room: Chat, receiver: Connection) -> None:
        """Ask our other bots whether they are in a room.

        Routing then does not depend on which of them gets a message first, or gets it at all.
        """
        bots = self.connections.on_platform(room.platform)
        others = [each for each in bots if each is not receiver]
        if others:
            known = await self.store.read.rooms.presence(room)
            await asyncio.gather(
                *(self._ask(each, room) for each in others if each.id not in known)
            )

    def is_ours(self, account: Account) -> bool:
        return bool(self.agent_behind(account.platform, account.id))

    def agent_behind(self, platform: str, account_id: str) -> str:
        """The agent whose bot that is, if it is one of ours."""
        for connection in self.connections.on_platform(platform):
            if connection.bot and connection.bot.id == account_id:
                return self.config.current.agent_of(connection.id)
        return ""

    def names(self, platform: str) -> dict[str, str]:
        """Every tag that names an agent on a platform, in lower case."""
        snapshot = self.config.current
        handles = {
            connection.bot.handle.casefold(): snapshot.agent_of(connection.id)
            for connection in self.connections.on_platform(platform)
            if connection.bot and connection.bot.handle
        }
        return handles | snapshot.agent_names

    def tagged(self, platform: str, text: str, mentions: Iterable[str] = ()) -> tuple[str, ...]:
        mentioned = (self.agent_behind(platform, account_id) for account_id in mentions)
        agents = (*tagged(text, self.names(platform)), *filter(None, mentioned))
        return tuple(dict.fromkeys(agents))

    async def addresses_person(self, tx: Tables, room: Room, message: Message) -> bool:
        """Whether it opens with the name or tag of someone in People, paired, or seen here."""
        entries = self.config.current.people.entries
        people = [
            *entries,
            *(person.name for person in entries.values()),
            *(paired.name for paired in await tx.access.paired()),
        ]
        names = names_of(people, room.lines) - self.names(room.chat.platform).keys()
        return opens_with_person(message.text, names, mentions_someone=bool(message.mentions))

    async def present(self, tx: Tables, chat: Chat) -> list[Connection]:
        presence = await tx.rooms.presence(chat.room)
        bots = self.connections.on_platform(chat.platform)
        return [connection for connection in bots if presence.get(connection.id)]

    async def room(self, tx: Tables, chat: Chat) -> Room:
        snapshot = self.config.current
        connections = await self.present(tx, chat)
        local = any(connection.gateway.capabilities.local for connection in connections)
        present = snapshot.agents if local else [snapshot.agent_of(each.id) for each in connections]
        bots = self.connections.on_platform(chat.platform)
        with_bots = {snapshot.agent_of(each.id) for each in bots}
        return Room(
            chat,
            {agent.id: agent.settings for agent in snapshot.agents.values()},
            list(present),
            frozenset(snapshot.agents.keys() - with_bots),
            snapshot.default_agent,
            await tx.rooms.lines(chat, _LINES_FOR_ROUTING),
            await tx.rooms.former_keys(chat.room),
            await tx.rooms.requires_mention(chat.room),
        )

    async def connection_for(
        self, tx: Tables, conversation: Conversation, connection_id: str
    ) -> str:
        """The id of the connection that speaks for an agent in a chat.

        In a room that is the agent's own bot if it is present, and otherwise one that is present,
        preferably `connection_id`.
        """
        if conversation.chat.direct:
            return conversation.chat.connection
        agent_of = self.config.current.agent_of
        ranked = sorted(
            await self.present(tx, conversation.chat),
            key=lambda connection: (
                connection.state is ConnectionState.STOPPED,
                agent_of(connection.id) != conversation.agent,
                connection.id != connection_id,
            ),
        )
        return ranked[0].id if ranked else connection_id

    async def mentions(
        self, tx: Tables, chat: Chat, text: str, origin: Origin
    ) -> tuple[Mention, ...]:
        """The real accounts behind a text's tags in a room: our bots there, and known people."""
        tags = dict.fromkeys(tags_in(text))
        if chat.direct or not tags:
            return ()
        agent_of, names = self.config.current.agent_of, self.names(chat.platform)
        bots = {agent_of(each.id): each.bot for each in await self.present(tx, chat)}
        people = self._people(chat.platform, origin)
        accounts = {tag: bots.get(names[tag]) if tag in names else people.get(tag) for tag in tags}
        return tuple(Mention(tag, account) for tag, account in accounts.items() if account)

    def _people(self, platform: str, origin: Origin) -> dict[str, Account]:
        known = {
            name: Account(platform, account.partition(":")[2], person.name or key)
            for key, person in self.config.current.people.entries.items()
            for account in person.ids
            if account.startswith(f"{platform}:")
            for name in (key, person.name.partition(" ")[0])
        }
        speaker = origin.account
        known |= dict.fromkeys((speaker.name.partition(" ")[0], speaker.handle), speaker)
        return {name.casefold(): account for name, account in known.items()}

    async def _ask(self, connection: Connection, room: Chat) -> None:
        try:
            async with asyncio.timeout(_PRESENCE_SECONDS):
                await connection.first_attempt_ended.wait()
                if not connection.online:
                    return
                present = await connection.gateway.is_in(room)
        except Exception as error:  # A fault in one connection must not block another's intake.
            log.info("%s cannot say whether it is in %s: %r", connection.id, room.key, error)
            return
        async with self.store.transaction() as tx:
            # Its own copy of the message may have come meanwhile, which is better evidence.
            if connection.id not in await tx.rooms.presence(room):
                await tx.rooms.set_presence(room, connection.id, present=present)
