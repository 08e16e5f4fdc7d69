"""Turns parsed TOML into settings, with errors that name the key and the fix.

msgspec does the validating. This module walks the tables itself, because msgspec's errors hide the
names of keys, and because expanding `${NAME}` depends on the key's type.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, structs

from nouride.config.settings import GatewaySettings, Name, settings_class
from nouride.config.variables import Variables
from nouride.core.errors import ConfigError

T = TypeVar("T", bound=Struct)

_PLAIN_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in [brackets]",
    "object": "a table",
}


class SettingError(ConfigError):
    def __init__(self, path: Path, key: str, problem: str) -> None:
        super().__init__(f"{path}: {key}: {problem}" + ("" if problem.endswith("?") else "."))
        self.key = key
        self.problem = problem


def decode(table: dict[str, Any], kind: type[T], path: Path, variables: Variables | None) -> T:
    """Without `variables`, references stay as they are written."""
    decoded: T = _Decoder(kind, path, variables).value(table, kind, "")
    return decoded


def close_match(word: str, choices: Iterable[str]) -> str:
    """The choice that a mistyped word most resembles. Empty if none is close."""
    import difflib

    return next(iter(difflib.get_close_matches(word, choices, n=1)), "")


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint for a name that is not among the choices."""
    names = sorted(choices)
    close = close_match(word.lower(), names)
    return f'Did you mean "{close}"?' if close else f"Use one of: {', '.join(names)}"


class _Decoder:
    def __init__(self, root: type[Struct], path: Path, variables: Variables | None) -> None:
        self._root = root
        self._path = path
        self._variables = variables

    def value(self, raw: Any, kind: Any, key: str) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):  # TOML has no null, so "X | None" is X.
            # In any other union, such as a list or a text, the text is the last member.
            as_text = isinstance(raw, str) and NoneType not in arguments
            return self.value(raw, arguments[-1 if as_text else 0], key)
        if isinstance(raw, dict) and origin is dict:
            if _is_section(arguments[1]) and not all(isinstance(v, dict) for v in raw.values()):
                raise SettingError(self._path, key, f"needs a name, as in [{key}.NAME]")
            table = {}
            for name, item in raw.items():
                checked = self._scalar(name, arguments[0], f"{key}.{name}")
                table[checked] = self.value(item, arguments[1], f"{key}.{name}")
            return table
        if isinstance(raw, list) and origin is tuple:
            return tuple(self.value(item, arguments[0], key) for item in raw)
        if isinstance(raw, dict) and _is_section(kind):
            return self._section(raw, kind, f"{key}." if key else "")
        return self._scalar(raw, kind, key)

    def _section(self, raw: dict[str, Any], kind: type[Struct], prefix: str) -> Struct:
        fields = _fields(kind)
        for name in raw.keys() - fields.keys():
            hint = _other_section(name, self._root) or nearest(name, fields)
            raise SettingError(self._path, prefix + name, f"unknown key. {hint}")
        for name, field in fields.items():
            if field.required and name not in raw:
                raise SettingError(self._path, prefix + name, "missing. Add it")
        values = {name: self.value(raw[name], _type_of(kind, name), prefix + name) for name in raw}
        try:
            return kind(**values)
        except ValueError as error:  # From a section's own __post_init__.
            raise SettingError(self._path, prefix.rstrip("."), str(error)) from error

    def _scalar(self, raw: Any, kind: Any, key: str) -> Any:
        meta: Meta = get_args(kind)[1] if get_origin(kind) is Annotated else Meta()
        marks = meta.extra or {}
        if "id" in marks and type(raw) is int:
            raw = str(raw)
        try:
            if isinstance(raw, str) and self._variables:
                raw = self._variables.expand(
                    raw, secret="secret" in marks, holds_secrets="holds_secrets" in marks
                )
            # Only text is converted, so that a number can come from a variable.
            return msgspec.convert(raw, kind, strict=not isinstance(raw, str))
        except LookupError as error:
            raise SettingError(self._path, key, str(error)) from error
        except msgspec.ValidationError as error:
            raise SettingError(self._path, key, _expected(raw, kind, meta, error)) from error


@cache
def _fields(kind: type[Struct]) -> dict[str, structs.FieldInfo]:
    return {field.name: field for field in structs.fields(kind)}


def _type_of(kind: type[Struct], name: str) -> Any:
    if kind is GatewaySettings:
        return GenericAlias(dict, (Name, settings_class(name)))
    return _fields(kind)[name].type


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def _other_section(name: str, root: type[Struct]) -> str:
    """A hint for a key that is spelt right, but stands under the wrong heading."""
    for section, field in _fields(root).items():
        if _is_section(field.type) and name in _fields(field.type):
            return f"It belongs under [{section}]"
    return ""


def _expected(raw: Any, kind: Any, meta: Meta, error: msgspec.ValidationError) -> str:
    if get_origin(kind) is Literal:
        return f"not a valid choice. {nearest(str(raw), get_args(kind))}"
    if meta.description:
        return f"must be {meta.description}"
    wanted = str(error).removeprefix("Expected ").partition(", got")[0]
    return "must be " + re.sub(r"`(\w+)`", lambda name: _PLAIN_WORDS.get(name[1], name[1]), wanted)
