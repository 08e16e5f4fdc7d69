"""Finds a command, checks who may use it, and posts its answer."""

from nouride.commands.call import Call, Command, CommandServices, Misuse
from nouride.commands.table import COMMANDS
from nouride.config.decode import close_match
from nouride.core.errors import NourideError
from nouride.core.markdown import code, escape
from nouride.core.outbound import Text
from nouride.runtime.inbound.router import Invocation
from nouride.store.tables import Tables

_BY_NAME = {command.name: command for command in COMMANDS}


async def prepare(services: CommandServices, name: str) -> None:
    if (command := _BY_NAME.get(name)) and command.prepare:
        await command.prepare(services)


async def dispatch(services: CommandServices, tx: Tables, invocation: Invocation) -> None:
    name = invocation.slash.name
    call = Call(tx, invocation, services, COMMANDS)
    answer = await _answer(_BY_NAME[name], call) if name in _BY_NAME else _hint(name)
    if answer:
        await call.send(Text(answer))


async def _answer(command: Command, call: Call) -> str:
    if not (command.members or call.by_owner):
        return f"Only an owner can use /{command.name}."
    if call.conversation.agent not in call.snapshot.agents:  # Removed while its chat was open.
        return escape(f"There is no agent {call.conversation.agent} any more.")
    try:
        # A platform's deep link adds an argument to /start.
        if call.arguments and not command.arguments and command.name != "start":
            raise Misuse
        return await command.handler(call)
    except Misuse:
        return f"Usage: {code(command.usage)}"
    except NourideError as error:
        return escape(str(error))


def _hint(name: str) -> str:
    # /reset throws work away, so nobody is led to it by a slip of the finger.
    close = close_match(name, _BY_NAME.keys() - {"reset"})
    guess = f" Did you mean /{close}?" if close else ""
    return f"There is no command {code('/' + name)}.{guess} /help lists them."
