"""Runs a watch's check. The hooks see it as a call of `exec`."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from msgspec import Struct, field, structs

from nouride.core.address import Conversation, Origin
from nouride.core.errors import NourideError
from nouride.core.gateway import Capabilities
from nouride.core.tool import ToolError
from nouride.core.transcript import ToolCall
from nouride.core.work.schedule import Check, CheckOutput, Schedule
from nouride.knowledge.live_config import LiveConfig
from nouride.knowledge.turn_context import TurnContext
from nouride.runtime.hooks import ChatHooks, Hooks
from nouride.store.database import Store

RunCheck = Callable[[TurnContext, Check], Awaitable[CheckOutput]]
_AT_ONCE = 8


class _Arguments(msgspec.Struct):
    command: str
    network: bool = False


class Checks(Struct, frozen=True):
    store: Store
    config: LiveConfig
    hooks: Hooks
    run_command: RunCheck
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))

    async def run(self, schedule: Schedule, check: Check, origin: Origin) -> CheckOutput:
        """Raises `ScriptsChanged`, or another `NourideError` if there is no output to compare."""
        chat = schedule.conversation.chat
        hooks = ChatHooks(self.hooks, Conversation(check.agent, chat), origin, "schedule")
        async with self._slots:
            snapshot = self.config.current
            if check.agent not in snapshot.agents:
                raise NourideError(f"There is no agent {check.agent} any more.")
            agent = snapshot.agents[check.agent]
            # A command needs neither the platform's capabilities nor a model's window.
            context = TurnContext(snapshot, agent, chat, origin, Capabilities(0), 0, by_human=False)
            check = await self._vetted(schedule, check, hooks)
            try:
                output = await self.run_command(context, check)
            except ToolError as error:  # It may quote what the command printed.
                text = await hooks.after_tool(_call(check), str(error), ok=False)
                raise NourideError(text) from error
            except OSError as error:
                raise NourideError(f"It could not be started: {error.strerror}.") from error
        text = await hooks.after_tool(_call(check), output.text, ok=not output.status)
        # The hooks put a placeholder in place of an empty result, which is no change of output.
        return CheckOutput("" if text == "(no output)" else text, output.status)

    async def _vetted(self, schedule: Schedule, check: Check, hooks: ChatHooks) -> Check:
        """An approval does not cover what a hook made of a command, and nobody is there to ask."""
        try:
            given = msgspec.json.decode(await hooks.before_tool(_call(check)), type=_Arguments)
        except msgspec.DecodeError as error:
            raise NourideError(f"A hook left it with bad arguments: {error}.") from error
        network = check.network and given.network
        vetted = structs.replace(check, command=given.command, network=network)
        if vetted.command != check.command and not await self._is_trusted(schedule, check):
            raise NourideError("A hook changed its command, and nobody has approved the new one.")
        return vetted

    async def _is_trusted(self, schedule: Schedule, check: Check) -> bool:
        chosen = (await self.store.read.conversations.get(schedule.conversation)).approvals
        return self.config.current.approvals_of(check.agent, chosen, nested=True) == "trusted"


def _call(check: Check) -> ToolCall:
    arguments = msgspec.json.encode(_Arguments(check.command, check.network))
    return ToolCall("", "exec", arguments.decode())
