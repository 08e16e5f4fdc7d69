"""A stand-in for a model that answers from a rules file, for testing a set-up end to end."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from nouride.config.decode import decode
from nouride.config.files import read_toml
from nouride.config.settings import Section
from nouride.core.errors import ConfigError
from nouride.core.model import Listener, ModelError, Request
from nouride.core.transcript import Prompt, Reply, ToolCall, ToolResult
from nouride.providers.json_codec import encode

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# What the daemon puts above a message ends with a line that gives the time and the speaker.
_HEADER = re.compile(r"^\[\w{3} \d{4}-.*\]\n", re.M)


class Rule(Section, frozen=True):
    when: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    reply: str = ""

    def __post_init__(self) -> None:
        try:
            re.compile(self.when)
        except re.error as error:
            raise ValueError(f'when = "{self.when}" is not a regular expression: {error}') from None
        if not (self.tool or self.reply):
            raise ValueError(f'the one with when = "{self.when}" needs a reply or a tool')
        if self.arguments and not self.tool:
            raise ValueError(f'the one with when = "{self.when}" has arguments but no tool')


class Script(Section, frozen=True):
    rule: tuple[Rule, ...]


class ScriptModel(Struct, frozen=True):
    name: str
    path: Path
    window: int
    talk_only = False

    async def prepare(self, listener: Listener) -> None:
        return

    async def complete(self, request: Request, listener: Listener) -> Reply:
        prompt = next(m for m in reversed(request.messages) if isinstance(m, Prompt))
        message, last = _HEADER.split(prompt.text)[-1].strip(), request.messages[-1]
        rule, values = self._match(message)
        if isinstance(last, ToolResult):
            values["result"] = last.text
        elif rule.tool and request.tools:
            call = ToolCall("", rule.tool, encode(_fill(rule.arguments, values)).decode())
            return Reply("", (call,), self.name)
        text: str = _fill(rule.reply or "{result}", {"result": "", **values})
        listener.text(text)
        return Reply(text, model=self.name)

    def _match(self, message: str) -> tuple[Rule, dict[str, str]]:
        for rule in self._rules():
            pattern = rule.when.replace("\xa0", r"\s")  # A pasted no-break space looks plain.
            if found := re.search(pattern, message, re.I | re.S):
                numbered = {str(n): group for n, group in enumerate(found.groups(""), 1)}
                return rule, {"message": message, **numbered, **found.groupdict("")}
        raise ModelError(f"{self.path}: no rule matches. End it with a [[rule]] that has no when.")

    def _rules(self) -> tuple[Rule, ...]:
        """Read for each call, so that an edit applies at once."""
        if not self.path.exists():
            raise ModelError(f"{self.path} does not exist. Write {self.name}'s rules there.")
        try:
            return decode(read_toml(self.path), Script, self.path, None).rule
        except ConfigError as error:
            raise ModelError(str(error)) from error


def _fill(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), value)
    if isinstance(value, dict):
        return {key: _fill(item, values) for key, item in value.items()}
    return [_fill(item, values) for item in value] if isinstance(value, list) else value
