"""Who answers a message in a room."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set

from msgspec import Struct

from nouride.config.settings import AgentSettings, RoomSettings
from nouride.core.address import Chat
from nouride.core.room import Line, Reason, Route

RECENT_SECONDS = 600
_OPENING_TAG = re.compile(r"\s*@(\w[\w-]*+(?>(?:\.\w[\w-]*+)*))")
_OPENING_NAME = re.compile(r"\s*([^,\uff0c\u3001\u060c\n]{1,60})[,\uff0c\u3001\u060c]")
_ACKNOWLEDGEMENT = re.compile(
    r"\s*(?>(?:(?:\b(?:ok|okay|kk?|thanks?|thank you|thx|ty|cheers|cool|nice|great|perfect|got it"
    r"|noted|alright|sounds good|will do|lol|haha)(?: (?:a lot|so much|very much|all|everyone))?\b"
    r"|\+1|[👍👌🙏✅❤🎉😊🙂👏🔥💯])[\s.,!\ufe0f\U0001f3fb-\U0001f3ff]*+)+)",
    re.IGNORECASE,
)


class Room(Struct, frozen=True):
    chat: Chat
    agents: Mapping[str, AgentSettings]
    present: Sequence[str]  # The agent of each of our connections that is there.
    without_bot: frozenset[str]  # Agents with no bot on this platform: they speak through any.
    default_agent: str
    lines: Sequence[Line]  # The latest, oldest first.
    former_keys: Sequence[str] = ()  # A binding still applies after the room gets a new id.
    requires_mention: bool | None = None  # Its own rule, which overrides the setting.


class HumanMessage(Struct, frozen=True):
    """A message from an owner or a member."""

    sender: str
    text: str
    at: float
    tagged: tuple[str, ...] = ()
    replies_to: str = ""  # The agent whose message it replies to.
    working: tuple[str, ...] = ()  # The agents that are working on the sender's earlier messages.
    for_person: bool = False  # It opens with a person's name or tag.


def route_human(human: HumanMessage, room: Room, settings: RoomSettings) -> Route:
    if human.tagged:
        return Route(human.tagged, Reason.TAGGED)
    if human.for_person:
        return Route((), Reason.FOR_PERSON)
    if human.replies_to in room.agents:
        return Route((human.replies_to,), Reason.REPLY)
    if settings.groups_require_mention if room.requires_mention is None else room.requires_mention:
        return Route((), Reason.MENTION_REQUIRED)
    if _ACKNOWLEDGEMENT.fullmatch(human.text) and not _follows_a_question(room.lines):
        return Route((), Reason.ACKNOWLEDGEMENT)
    return choose_one(human, room)


def names_of(people: Iterable[str], lines: Iterable[Line]) -> set[str]:
    """The whole names, first names and handles of these people and of a room's speakers."""
    names = list(people)
    for line in lines:
        name, _, handle = line.speaker.partition(" @")
        if line.route.reason is Reason.NOT_ALLOWED:
            # A stranger counts only by tag, or one who is called "Hey" could silence the agents.
            names.append(f"@{handle}")
        elif not line.agent:
            names += [handle, name]
    return {form.casefold() for name in names for form in (name, name.partition(" ")[0]) if form}


def opens_with_person(text: str, names: Set[str], *, mentions_someone: bool) -> bool:
    """`mentions_someone` is true if the platform says that a real account is mentioned."""
    if tag := _OPENING_TAG.match(text):
        return mentions_someone or not names.isdisjoint({name := tag[1].casefold(), f"@{name}"})
    if mentions_someone and text.partition(" ")[0].casefold() in names:
        return True  # A mention of someone who has no handle is only their name.
    opening = _OPENING_NAME.match(text)
    return bool(opening and opening[1].strip().casefold() in names)


def choose_one(human: HumanMessage, room: Room) -> Route:
    """The one agent for a message that names none."""
    keys = {room.chat.key, room.chat.room.key, *room.former_keys}
    bound = [name for name, agent in room.agents.items() if keys & set(agent.channels)]
    # A thread's own binding beats its room's.
    bound.sort(key=lambda name: (room.chat.key not in room.agents[name].channels, name))
    agents_present = sorted(set(room.present))
    for candidates, reason in (
        (bound, Reason.BOUND),
        (_topic_owners(human.text, room), Reason.TOPIC),
        ([*human.working, *_recent_answerers(human, room)], Reason.RECENT),
        (agents_present if len(room.present) == 1 else [], Reason.CONNECTION),
        ([name for name in agents_present if name == room.default_agent], Reason.DEFAULT),
    ):
        if candidates:
            return Route((candidates[0],), reason)
    return Route((min(agents_present or room.agents),), Reason.FIRST)


def _topic_owners(text: str, room: Room) -> list[str]:
    matches = {
        name: sum(
            bool(re.search(rf"(?<!\w){re.escape(topic)}(?!\w)", text, re.IGNORECASE))
            for topic in room.agents[name].topics
            if topic
        )
        for name in sorted({*room.present, *room.without_bot})
    }
    return sorted((name for name in matches if matches[name]), key=lambda name: -matches[name])


def _recent_answerers(human: HumanMessage, room: Room) -> list[str]:
    return [
        line.agent
        for line in reversed(room.lines)
        if line.answers == human.sender
        and line.agent in room.agents
        and human.at - line.at <= RECENT_SECONDS
    ]


def _follows_a_question(lines: Sequence[Line]) -> bool:
    if not lines or not lines[-1].agent:
        return False
    last_paragraph = lines[-1].text.rpartition("\n\n")[2]
    return bool(re.search(r"[?\uff1f\u061f](?!\w)", last_paragraph))
