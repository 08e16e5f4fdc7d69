"""Finds the turn that /retry and /undo apply to, and checks whose it is."""

from msgspec import Struct

from nouride.core.address import Chat, Origin, Role
from nouride.core.errors import NourideError
from nouride.core.transcript import Numbered, Posted, Prompt, Unanswered
from nouride.core.work.jobs import TurnJob
from nouride.policy.access import may_change
from nouride.policy.context.prompt_parts import split_prompt
from nouride.store.tables import Tables
from nouride.store.tables.archive import NEWEST

_ENTRIES_SEARCHED = 20


class LastTurn(Struct, frozen=True):
    number: int
    prompt: Prompt

    def may_be_taken_back(self, by: Origin, chat: Chat) -> bool:
        if self.prompt.job is None:  # An old prompt, whose sender is known only in a direct chat.
            return by.role is Role.OWNER or chat.direct
        return may_change(by, self.prompt.job.origin)

    def job(self, by: Origin, chat: Chat, connection_id: str) -> TurnJob:
        """The job that began it. For an old prompt, it is rebuilt from the header."""
        if self.prompt.job:
            return self.prompt.job
        speaker = split_prompt(self.prompt).speaker
        if not chat.direct or (speaker and not speaker.endswith(("(owner)", "(member)"))):
            raise NourideError("it is from before an upgrade, and its sender is not known.")
        role = Role.MEMBER if speaker.endswith("(member)") else by.role
        return TurnJob("human", Origin(by.account, role, by.person), "", "", 0, connection_id)


async def last_turn(read: Tables, session: int) -> LastTurn | None:
    match await read.transcripts.last_prompt(session):
        case Numbered(number, Prompt() as prompt):
            return LastTurn(number, prompt)
    return None


async def unopened_message(read: Tables, session: int, by: Origin) -> int:
    """The number of the entry for a last message that opened no turn, or 0.

    Whoever sent it means that message by /retry or /undo, and not the turn before it.
    """
    entries = await read.archive.entries(session, NEWEST, -_ENTRIES_SEARCHED)
    undone = await read.transcripts.taken_back([each.id for each in entries])
    last = await last_turn(read, session)
    opened = last.prompt.job.message_key if last and last.prompt.job else ""
    for each in reversed(entries):
        if isinstance(each.entry, Posted):
            continue
        if not isinstance(each.entry, Unanswered) or each.entry.job.message_key == opened:
            break
        job = each.entry.job
        theirs = may_change(by, job.origin)
        if theirs and job.cause == "human" and job.message_key and each.id not in undone:
            return each.id
    return 0
