"""Prepares a model's Markdown for every renderer, so that formatting changes no fact.

By CommonMark's rules `2*3*4` is 234 with an italic 3, `__init__.py` is a bold "init", and
bold that ends in punctuation fails in Chinese. So this decides which marks are meant as formatting,
and escapes the rest. A parser then has no pairs to search for, which keeps it quick on any input.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import pyromark
from msgspec import Struct, field

OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
_DEEPEST_BLOCK = 16
_DEEPEST_EMPHASIS = 6
_TOKEN = re.compile(
    r"""
      (?P<path> (?: \b[A-Za-z]: | (?<!\S) \\\\ [\w.-]++ ) \\ (?:[^\W_]|\.) [^\s*`|\0]*+
        | (?<=[^\W_]) _\*_ (?=[^\W_]) | \\ (?=\.\S) )  # Or part of a pattern: a_*_b, \d\.\d
    | \\. | <(?:https?|mailto):[^\s<>]++> | \[[ xX]\](?=[ ])
    | (?P<marks> \*++ | _++ | ~++ )
    | (?P<literal> [\[<$`] | \|(?=\|) | (?<=\|)\| )
    | (?P<block> \n [ >]*+ (?= \n | \| | (?: [-*+] | \#++ | \d++[.)] ) [ ] ) )
    """,
    re.VERBOSE,
)
# Next to these, a mark is part of a path or a formula.
_JOINED_BEFORE = re.compile(r"[/\\.=^%]")
_JOINED_AFTER = re.compile(r"[(\[\\=^]|[./]\w", re.ASCII)
_UNSPACED = r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"  # Slow to compile.
_DUNDER = re.compile(r"__[a-z][a-z0-9_]{0,40}__")
_ITEM_NUMBER = re.compile(r"\s*(\d+)[.)]")
_BLOCK_MARK = re.compile(r"[-*+>.)]")
_TABLE_BODY = re.compile(
    r"^(?P<rule>(?=(?:[^\n|]*+\|){5})[ \t>|:-]++)(?>(?:\n[^\n]++)+)", re.MULTILINE
)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_CODE_SPAN = re.compile(r"`[^`]+`")


class Link(NamedTuple):
    opening: int  # The positions of the brackets around its text.
    closing: int
    url: str
    in_table: bool


class Reading(Struct):
    """Positions in the Markdown."""

    literal: set[int] = field(default_factory=set)  # Characters that only look like formatting.
    emphasis: list[tuple[int, int]] = field(default_factory=list)  # From first mark to last.
    links: list[Link] = field(default_factory=list)


def as_meant(markdown: str) -> str:
    """Markdown that any CommonMark parser reads as its writer meant it."""
    markdown = markdown.replace("\0", "")
    reading, characters = read(markdown), list(markdown)
    for position in reading.literal:
        characters[position] = "\\" + markdown[position]
    # CommonMark allows no letter next to a mark that has punctuation on its other side.
    # It takes a letter that is written as a character reference for punctuation.
    for first, last in reading.emphasis:
        for position in (first - 1, last + 1):
            if 0 <= position < len(markdown) and markdown[position].isalnum():
                characters[position] = f"&#{ord(markdown[position])};"
    return "".join(characters)


def read(markdown: str) -> Reading:
    reading = Reading()
    prose = _read_structure(markdown, reading)
    open_marks: dict[str, deque[int]] = {mark: deque(maxlen=_DEEPEST_EMPHASIS) for mark in "*_~"}
    for token in _TOKEN.finditer(prose):
        if token["path"]:
            marks = re.finditer(r"[\\_*~\[<$]", token[0])
            reading.literal.update(token.start() + mark.start() for mark in marks)
        elif token["literal"]:
            reading.literal.add(token.start())
        elif token["marks"]:
            _pair(token, open_marks[token[0][0]], reading)
        elif token["block"]:
            for waiting in open_marks.values():
                waiting.clear()
    return reading


def _pair(run: re.Match[str], waiting: deque[int], reading: Reading) -> None:
    """A run of marks is literal until a later run closes it."""
    text, marks, (start, end) = run.string, run[0], run.span()
    before, after = text[max(start - 1, 0) : start] or " ", text[end : end + 2] or " "
    if (before.isspace() and after[0].isspace()) or (marks == "_" and _in_word(before, after[0])):
        return  # No parser takes a bullet or snake_case for emphasis.
    reading.literal.update(range(start, end))
    if len(marks) > 3 or marks in ("~", "~~~") or _DUNDER.match(text, start):
        return
    if waiting and _may_close(text[waiting[-1] + 1], before, marks, after):
        for position in range(start, min(end, start + len(waiting))):
            reading.literal -= {position, opening := waiting.pop()}
            reading.emphasis.append((opening, position))
    elif _may_open(before, marks, after):
        waiting.extend(range(start, end))


def _may_open(before: str, marks: str, after: str) -> bool:
    if after[0].isspace() or after[0] in "),;" or before in ")]" or _is_letter(before):
        return False
    if marks == "**":  # It may make .env or /status bold, but src/**/*.py is a pattern.
        return not (after[0] == "/" and (before == "/" or "*" in after))
    if marks == "*" and before.isalpha() and after[0].isalnum():
        return False  # Where a script has no spaces, this is how a product is written.
    return not (_JOINED_BEFORE.match(before) or (len(marks) == 1 and after[0] in "./"))


def _may_close(first: str, before: str, marks: str, after: str) -> bool:
    """`first` is the character after the opening marks."""
    if before.isspace() or before == "(":
        return False
    if marks == "**":  # It may end inside a word, as in **5**kg, but x**2 is a power.
        is_power = after[0].isdigit() and (before == ")" or _is_letter(before))
        return not (is_power or (before == "/" and "/" in (first, after[0])))
    return not (before == "/" or _is_letter(after[0]) or _JOINED_AFTER.match(after))


def _in_word(before: str, after: str) -> bool:
    return _is_letter(before) and _is_letter(after)


def _is_letter(char: str) -> bool:
    """A letter or digit of a script that puts spaces around its emphasis."""
    if char.isascii():
        return char.isalnum()
    return unicodedata.category(char)[0] in "LNM" and not re.match(_UNSPACED, char)


def _read_structure(markdown: str, reading: Reading) -> str:
    """Returns the text with code, rules, and the brackets and targets of links blanked out."""
    prose, depth, table_end = list(markdown), 0, 0
    lists: list[list[int]] = []
    # In ASCII, the parser's offsets are ours. Without "<", it also finds code inside HTML.
    source = markdown.encode("ascii", "replace").decode().replace("<", "x")
    for event, place in pyromark.events_with_range(
        _without_sparse_tables(source, reading), options=OPTIONS
    ):
        start, end = place["start"], place["end"]
        match event:
            case {"Code": _} | {"Start": {"CodeBlock": _}} | "Rule":
                prose[start:end] = "\0" * (end - start)
            case {"Start": {"Link": link} | {"Image": link}} if link["link_type"] == "Inline":
                opening, closing = markdown.index("[", start), markdown.rindex("](", start, end)
                prose[opening], prose[closing:end] = "\0", "\0" * (end - closing)
                reading.links.append(Link(opening, closing, link["dest_url"], start < table_end))
            case {"Start": {"Table": _}}:
                table_end = end
                reading.literal.update(_surplus_borders(markdown, start, end))
            case {"Start": {"List": _}}:
                lists.append([])
            case {"End": {"List": _}}:
                reading.literal.update(_renumbered(markdown, lists.pop()))
            case {"Start": "Item" | {"BlockQuote": _} as kind}:
                depth += 1
                if kind == "Item":
                    lists[-1].append(start)
                # Parsers drop what is nested too deeply, so from here on it is text.
                if depth == _DEEPEST_BLOCK and (mark := _BLOCK_MARK.search(source, start)):
                    reading.literal.add(mark.start())
            case {"End": "Item" | {"BlockQuote": _}}:
                depth -= 1
    return "".join(prose)


def _without_sparse_tables(source: str, reading: Reading) -> str:
    """A parser fills in missing cells, so a wide header over many short rows is very slow."""

    def checked(table: re.Match[str]) -> str:
        if table["rule"].count("|") * table[0].count("\n") <= max(2 * len(table[0]), 200):
            return table[0]
        borders = _CELL_BORDER.finditer(table["rule"])
        reading.literal.update(table.start() + border.start() for border in borders)
        return table[0].replace("|", "x", table["rule"].count("|"))

    return _TABLE_BODY.sub(checked, source)


def _renumbered(markdown: str, items: list[int]) -> list[int]:
    """The dots of a list such as "1999. …, 2024. …", which a renderer would number anew."""
    labels = [label for start in items if (label := _ITEM_NUMBER.match(markdown, start))]
    numbers = [int(label[1]) for label in labels]
    counted = all(second == first + 1 for first, second in pairwise(numbers))
    if (counted or set(numbers) == {1}) and 0 not in numbers:
        return []
    return [label.end() - 1 for label in labels]


def _surplus_borders(markdown: str, start: int, end: int) -> Iterator[int]:
    """A row with more cells than the header would lose the last ones."""
    header, *rows = markdown[start:end].split("\n")
    columns = len(_inner_borders(header)) + 1
    position = start + len(header) + 1
    for row in rows:
        if len(borders := _inner_borders(row)) >= columns:
            outside_code = _inner_borders(_CODE_SPAN.sub(lambda span: "x" * len(span[0]), row))
            yield from (position + at for at in set(borders) - set(outside_code[: columns - 1]))
        position += len(row) + 1


def _inner_borders(row: str) -> list[int]:
    first, last = len(row) - len(row.lstrip(" >")), len(row.rstrip()) - 1
    return [found.start() for found in _CELL_BORDER.finditer(row, first + 1, last)]
