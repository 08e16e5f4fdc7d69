"""Chooses what a summary replaces, and lays that part out for the summariser."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nouride.core.model import ModelMessage
from nouride.core.transcript import Prompt, Reply
from nouride.policy.context.history import Exchange, History, Turn
from nouride.policy.context.tokens import message_tokens


class CompactionPlan(Struct, frozen=True):
    older: list[ModelMessage]  # What the summary replaces.
    keep_from: int  # The number of the first entry that stays.
    pinned: int = 0  # The number of an earlier prompt that stays too, if any.


def plan_compaction(history: History, keep_tokens: int) -> CompactionPlan | None:
    """Keep the latest turns that fit in `keep_tokens`. None if that leaves nothing to summarise.

    The last turn always stays. If it is too large by itself and still at work, its prompt and
    latest exchanges stay, and the summary takes its earlier ones too.
    """
    turns = history.turns
    if not turns:
        return None
    last = turns[-1]
    first_kept = _first_that_fits(turns, keep_tokens)
    older = [message for turn in turns[:first_kept] for message in turn.messages()]
    if not last.answer and (cut := _first_that_fits(last.exchanges, keep_tokens)):
        older += Turn(last.number, last.prompt, last.exchanges[:cut]).messages()
        return CompactionPlan(older, last.exchanges[cut].number, pinned=last.number)
    if not older:
        return None
    return CompactionPlan(older, turns[first_kept].number)


def _first_that_fits(parts: Sequence[Turn | Exchange], tokens: int) -> int:
    """Where the longest tail within `tokens` begins. The tail has at least the last part."""
    for index in reversed(range(len(parts))):
        tokens -= message_tokens(parts[index].messages())
        if tokens < 0:
            return min(index + 1, len(parts) - 1)
    return 0


def pages(messages: Sequence[ModelMessage], page_bytes: int) -> Iterator[str]:
    """The messages as text, in pieces that each fit in one request to the summariser."""
    page: list[str] = []
    size = 0
    for message in messages:
        text = _clip(_as_text(message), page_bytes)
        if page and size + len(text.encode()) > page_bytes:
            yield "\n\n".join(page)
            page, size = [], 0
        page.append(text)
        size += len(text.encode())
    yield "\n\n".join(page)


def _as_text(message: ModelMessage) -> str:
    if isinstance(message, Prompt):
        return f"User: {message.text}"
    if isinstance(message, Reply):
        calls = "".join(f"\n[calls {call.name} {call.arguments}]" for call in message.calls)
        return f"Assistant: {message.text}{calls}"
    return f"Tool {'error' if message.is_error else 'result'}: {message.text}"


def _clip(text: str, size: int) -> str:
    data = text.encode()
    if len(data) <= size:
        return text
    return (data[: size // 2] + b"\n[...]\n" + data[-size // 2 :]).decode(errors="ignore")
