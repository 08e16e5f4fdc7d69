"""Finds "@name" tags in Markdown, leaving out code, URLs and e-mail addresses."""

import re
from collections.abc import Callable, Iterator, Mapping

# Chinese, Japanese and Thai put no space around a tag, so their letters are not part of one.
_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
# One pass: whatever matches first is consumed, so a tag inside code or a URL is never seen.
# It is slow to compile, so that waits for a text with an "@".
_TOKEN = rf"""(?mx)
      ^[ ]{{0,12}} (?P<fence> `{{3,}}+ (?=[^`\n]*$) | ~{{3,}}+ )
        [\s\S]*? (?: ^[ ]{{0,12}} (?P=fence) [`~]*+ [ \t]*+ $ | \Z )
    | (?<!`) (?P<ticks> `{{1,3}}+ ) (?!`) (?: (?!\n\n) [\s\S] ){{1,2000}}? (?<!`) (?P=ticks) (?!`)
    | (?: :// | \bwww\. | \.[a-z]{{2,10}}/ ) \S*
    | (?<!{_LETTER}) (?<!{_LETTER}[._+-]) (?<![@\\])
        @ (?P<tag> {_LETTER}++ (?> (?: [_-]++ {_LETTER}++ )* ) ) (?! @ | \.[a-z] )
    """


def tags_in(text: str) -> Iterator[str]:
    """Each tag's name, in lower case."""
    if "@" in text:
        yield from (match["tag"].casefold() for match in re.finditer(_TOKEN, text) if match["tag"])


def tagged(text: str, names: Mapping[str, str]) -> tuple[str, ...]:
    """The agents that a text tags, once each and in order. `names` maps tags to agents."""
    return tuple(dict.fromkeys(names[tag] for tag in tags_in(text) if tag in names))


def replace_tags(text: str, replacement: Callable[[str], str | None]) -> str:
    """Rewrite each tag for which `replacement`, given its lower-case name, returns a text."""

    def rewrite(match: re.Match[str]) -> str:
        return (match["tag"] and replacement(match["tag"].casefold())) or match[0]

    return re.sub(_TOKEN, rewrite, text) if "@" in text else text
