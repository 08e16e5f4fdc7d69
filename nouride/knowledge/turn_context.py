"""Everything that a turn's prompt and tools may know about where it runs."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from nouride.config.home import Home
from nouride.core.address import Chat, Conversation, Origin, Role
from nouride.core.approval import Level
from nouride.core.gateway import Capabilities
from nouride.core.model import Audio
from nouride.core.outbound import Outbound
from nouride.core.secrets import Secrets
from nouride.core.tool import Tool
from nouride.core.work.process import Process, Runnable
from nouride.core.work.schedule import Plan, Schedule
from nouride.knowledge.personas import Agent
from nouride.knowledge.snapshot import Snapshot


class TurnContext(Struct, frozen=True):
    snapshot: Snapshot
    agent: Agent
    chat: Chat
    origin: Origin
    capabilities: Capabilities
    window: int  # The model's, in tokens.
    talk_only: bool = False
    by_human: bool = True  # A human's own message began this turn, not a handover or `ask_agent`.
    callers: tuple[str, ...] = ()  # The agents that wait on this one through `ask_agent`.
    level: Level = "balanced"  # At the turn's start. It is "contained" only where that can work.
    outsider: bool = False  # It works on an outsider's words, and `agent` has nothing private.
    source: str = ""  # For a side job, what caused it, such as "scheduled job 3".
    posts_to: Conversation | None = None  # Where a side job answers, if not in `chat`.

    @property
    def conversation(self) -> Conversation:
        return Conversation(self.agent.id, self.chat)

    @property
    def secrets(self) -> Secrets:
        return self.snapshot.secrets

    @property
    def has_role(self) -> bool:
        """Whether it is for an owner or a member."""
        return self.origin.role is not Role.STRANGER

    @property
    def for_owner(self) -> bool:
        return self.origin.role is Role.OWNER

    @property
    def contained(self) -> bool:
        """Whether commands run unasked, and cut off from the network."""
        return self.level == "contained" and self.for_owner

    @property
    def teammates(self) -> list[Agent]:
        """Those whom it can hand work to."""
        if self.outsider or not self.snapshot.settings.agents.mentions_enabled:
            return []
        if self.chat.direct and not self.agent.may_use("ask_agent"):
            return []
        return [agent for agent in self.snapshot.agents.values() if agent.id != self.agent.id]

    @property
    def own_folder(self) -> Path:
        return self.snapshot.home.workspace / self.agent.id

    @property
    def private_folder(self) -> Path:
        """An owner's turn gets the agent's whole folder, and any other only this chat's part."""
        return self.own_folder if self.for_owner else self.chat_folder

    @property
    def chat_folder(self) -> Path:
        """Files sent in this chat, and tool output that was too long to show."""
        source = self.source if self.outsider else ""
        return chat_folder(self.snapshot.home, self.conversation, source)

    @property
    def output_folder(self) -> Path:
        return self.chat_folder / "output"

    @property
    def output_limit(self) -> int:
        """The most characters in one tool result. That is about a sixth of the model's window."""
        return min(max(self.window // 2, 1000), 30_000)


def chat_folder(home: Home, conversation: Conversation, outside_source: str = "") -> Path:
    """An outside source has a folder of its own, apart from the files that people sent there."""
    key = conversation.chat.room.key
    readable = re.sub(r"[^A-Za-z0-9]+", "-", outside_source or key)[:60]
    digest = hashlib.sha256(f"{outside_source}{key}".encode()).hexdigest()[:8]
    return home.workspace / conversation.agent / "chats" / f"{readable}-{digest}"


class TurnSchedules(Protocol):
    """The scheduled jobs of a turn's chat. Each raises `NourideError`."""

    def now(self) -> float: ...

    def blank_plan(self, zone: str) -> Plan:
        """A plan that belongs to this turn's person, and has no text or rule yet."""

    def find_from_thread(self, job_id: str) -> Schedule:
        """A job that this turn's person may change. It blocks, and is for `Tool.prepare`."""

    async def add(self, plan: Plan, due: float) -> Schedule: ...

    async def change(self, seen: Schedule, plan: Plan, due: float) -> Schedule: ...

    async def jobs(self) -> list[Schedule]: ...

    async def cancel(self, job_id: str) -> None: ...


class TurnProcesses(Protocol):
    """The background processes that a turn may manage. Each raises `NourideError`."""

    async def start(self, shown: str, command: Runnable) -> Process: ...

    async def visible(self) -> list[Process]: ...

    async def stop(self, process_id: str) -> Process: ...


class TurnServices(Protocol):
    """What only the runtime can do for a tool. Each raises `ToolError`."""

    @property
    def schedules(self) -> TurnSchedules: ...

    @property
    def processes(self) -> TurnProcesses: ...

    async def ask(self, agent: str, task: str, call_key: str) -> str:
        """Start or continue a nested turn, and return its answer. May raise `Suspended`."""

    async def send(self, item: Outbound) -> None: ...

    def show_output(self, line: str) -> None:
        """Show the running step's latest line of output with the turn's progress."""

    async def transcribe(self, audio: Audio) -> str:
        """Raises `NourideError`."""

    async def note_found_urls(self, urls: Sequence[str]) -> None:
        """A search returned these, so fetching them is routine for the rest of the turn."""

    async def react(self, emoji: str) -> None:
        """React to the message that began the turn."""

    async def post_in_thread(self, title: str, text: str) -> None: ...

    async def notify_owner(self, text: str, source: str) -> None:
        """Post it in the owner's latest direct chat, labelled, and at a limited rate."""

    async def screened(self, text: str) -> str:
        """Text that a tool is about to send, as the message_out hooks leave it."""

    async def draft_skill(self, name: str, description: str, body: str) -> None:
        """Raises `NourideError`."""

    def in_results(self, text: str) -> bool:
        """Whether a tool's result that the model can still see holds this text."""

    def reload(self) -> None:
        """Take up a change that the tool made to the home's files, before the next turn."""


Toolbox = Callable[[TurnContext, TurnServices], Awaitable[Sequence[Tool]]]
