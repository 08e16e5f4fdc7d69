"""Reads a transcript: where its last turn stands, and how a model must see it."""

import hashlib
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, field

from nouride.core.model import ModelMessage, Request, ToolSpec
from nouride.core.transcript import (
    Numbered,
    Prompt,
    Reply,
    Summary,
    TakenBack,
    ToolCall,
    ToolResult,
    ToolStarted,
    ToolVetted,
)

CUT_OFF = "This call was cut off, and its outcome is unknown. Check before you repeat it."
NEVER_RAN = "This call did not run: its turn was ended first."
SKIPPED = "This call did not run, because the user sent a new message. Read that first."
_PAUSED = Reply("(I pause to read the new message.)")
_UNFINISHED = Reply("(That turn was ended before I finished. I leave it unless asked again.)")
_SUMMARY_HEAD = "[Summary of this conversation so far. It is background, not a new request.]"
_REPEATS_BEFORE_STUCK = 3
_KEPT_RESULTS_WITH_IMAGES = 8
_IMAGE_DROPPED = "\n[Its images are no longer shown.]"


class Exchange(Struct):
    """A reply, with what became of its calls. Nothing may come between those."""

    number: int
    reply: Reply
    started: set[str] = field(default_factory=set)
    results: dict[str, ToolResult] = field(default_factory=dict)
    vetted: dict[str, str] = field(default_factory=dict)
    steering: Prompt | None = None  # What the user wrote meanwhile. It follows the results.

    @property
    def open_calls(self) -> list[ToolCall]:
        return [call for call in self.reply.calls if call.id not in self.results]

    def result_of(self, call: ToolCall) -> ToolResult:
        missing = CUT_OFF if call.id in self.started else NEVER_RAN
        return self.results.get(call.id) or ToolResult(call.id, missing, is_error=True)

    def messages(self) -> Iterator[ModelMessage]:
        # Some APIs refuse an empty message.
        yield self.reply if self.reply.text or self.reply.calls else Reply("(no reply)")
        yield from map(self.result_of, self.reply.calls)
        if self.steering:
            yield _PAUSED  # Some APIs refuse a user's message straight after a tool's result.
            yield self.steering


class Turn(Struct):
    number: int
    prompt: Prompt
    exchanges: list[Exchange] = field(default_factory=list)
    steps_before_retry: int = 0  # They no longer count towards a limit.

    @property
    def answer(self) -> Reply | None:
        """The reply that ended it, if one did."""
        last = self.exchanges[-1].reply if self.exchanges else None
        return last if last and not last.calls else None

    @property
    def steps(self) -> int:
        return self.exchanges[-1].reply.step if self.exchanges else 0

    @property
    def stuck(self) -> bool:
        """Whether each of its last few steps repeated earlier calls, with the same results."""
        steps = [
            [(call.name, call.arguments) for call in exchange.reply.calls]
            + [(str(result.images), result.text) for result in exchange.results.values()]
            for exchange in self.exchanges
            if not self.steps_before_retry or exchange.reply.step > self.steps_before_retry
        ]
        recent = range(len(steps) - _REPEATS_BEFORE_STUCK, len(steps))
        return recent.start > 0 and all(steps[index] in steps[:index] for index in recent)

    def steer(self, message: Prompt) -> None:
        if self.exchanges:
            self.exchanges[-1].steering = _joined(self.exchanges[-1].steering, message)
        else:
            self.prompt = _joined(self.prompt, message)

    def messages(self) -> Iterator[ModelMessage]:
        yield self.prompt
        for exchange in self.exchanges:
            yield from exchange.messages()


class History(Struct):
    summary: str
    turns: list[Turn]
    just_compacted: bool = False

    def messages(self) -> Iterator[ModelMessage]:
        """Roles alternate and every call has a result, whatever interrupted the turns."""
        if self.summary:
            yield Prompt(f"{_SUMMARY_HEAD}\n{self.summary}")
            yield Reply("Noted.")
        for turn in self.turns:
            yield from turn.messages()
            if turn is not self.turns[-1] and not turn.answer:
                yield _UNFINISHED


def read_history(entries: Sequence[Numbered]) -> History:
    """What the latest summary leaves, grouped into turns."""
    summaries = (item.entry for item in reversed(entries) if isinstance(item.entry, Summary))
    summary = next(summaries, Summary("", keep_from=0))
    turns: list[Turn] = []
    for item in entries:
        if item.number < summary.keep_from and not _is_pinned(item, summary):
            continue
        match item.entry:
            case Prompt(steering=True) as message:
                turns[-1].steer(message)
            case Prompt() as prompt:
                turns.append(Turn(item.number, prompt))
            case Reply() as reply:
                turns[-1].exchanges.append(Exchange(item.number, reply))
            case ToolVetted(call_id, arguments):
                turns[-1].exchanges[-1].vetted[call_id] = arguments
            case ToolStarted(call_id):
                turns[-1].exchanges[-1].started.add(call_id)
            case ToolResult() as result:
                turns[-1].exchanges[-1].results[result.call_id] = result
            case TakenBack("retry"):
                turns[-1].steps_before_retry = turns[-1].steps
    return History(summary.text, turns, bool(entries) and entries[-1].entry is summary)


def _is_pinned(item: Numbered, summary: Summary) -> bool:
    """Corrections stay with their prompt, which would otherwise read as the user's last word."""
    steers = isinstance(item.entry, Prompt) and item.entry.steering
    return item.number == summary.pinned or (steers and 0 < summary.pinned < item.number)


def _joined(first: Prompt | None, second: Prompt) -> Prompt:
    """Roles must alternate, so messages that follow each other become one."""
    if first is None:
        return second
    text, images = f"{first.text}\n\n{second.text}", (*first.images, *second.images)
    return msgspec.structs.replace(first, text=text, images=images)


def build_request(system: str, tools: tuple[ToolSpec, ...], history: History) -> Request:
    first = history.turns[0].number if history.turns else 0
    messages = list(history.messages())
    dropped = _drop_old_images(messages)
    head = msgspec.json.encode([system, tools, history.summary, first]) + b" " * dropped
    return Request(system, tuple(messages), tools, hashlib.sha256(head).hexdigest()[:16])


def _drop_old_images(messages: list[ModelMessage]) -> int:
    """Returns how many results lost theirs.

    A browser sends a screenshot at each step, and APIs limit a request's images and bytes. They go
    several at a time, because each change to an old message loses the prompt cache.
    """
    results = [(n, m) for n, m in enumerate(messages) if isinstance(m, ToolResult) and m.images]
    count = max(len(results) // _KEPT_RESULTS_WITH_IMAGES - 1, 0) * _KEPT_RESULTS_WITH_IMAGES
    for index, result in results[:count]:
        messages[index] = ToolResult(result.call_id, result.text + _IMAGE_DROPPED)
    return count
