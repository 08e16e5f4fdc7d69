"""Markdown as Slack's rich text. Slack never parses that, so no text can ping or break it."""

import html
import re
from collections.abc import Iterator, Mapping

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from msgspec import Struct, structs

from nouride.core.outbound import Button, Text
from nouride.gateways.markdown import as_meant
from nouride.gateways.slack.wire import Json
from nouride.policy.tags import replace_tags

_USER_ID = re.compile(r"[UW][A-Z0-9]+")
_NOTIFICATION_BYTES = 3900  # An edit is refused if its `text` is over 4,000 characters.
_LABEL_LENGTH = 75
_MARKDOWN = MarkdownIt("js-default")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_ADDRESS = re.compile(r"""(https?://[^\s<>"|]*[^\s<>"|.,:;!?)\]'])""")
_DEEPEST_LIST = 8
_SECTION, _LIST = "rich_text_section", "rich_text_list"


def render(item: Text, *, formatted: bool = True) -> Json:
    users = {m.tag: m.account.id for m in item.mentions if _USER_ID.fullmatch(m.account.id)}
    # An edit cannot turn previews off, and for one Slack would fetch an address of the model's.
    is_progress = item.kind == "progress"
    writer = RichText(users, links=formatted and not is_progress)
    parts = writer.formatted(item.text) if formatted else writer.plain(item.text)
    blocks = [{"type": "rich_text", "elements": parts}]
    if item.buttons:
        blocks.append({"type": "actions", "elements": list(map(_button, item.buttons))})
    summary = _notification(parts)
    return content(summary.partition("\n")[0] if is_progress else summary, blocks)


def content(text: str, blocks: list[Json]) -> Json:
    """With any other `parse`, Slack would turn a plain "@here" in `text` into a ping."""
    return {"text": _cut(text), "blocks": blocks, "parse": "none", "link_names": False}


def _notification(parts: list[Json]) -> str:
    """`text` is what notifications and other apps get. Unlike rich text, Slack parses it."""
    return "\n".join(map(_escaped, parts)).strip() or "…"


def _cut(text: str) -> str:
    cut = text.encode()[:_NOTIFICATION_BYTES].decode(errors="ignore")
    return re.sub(r"(&\w*|<[^>]*)\Z", "", cut)


def _escaped(element: Json) -> str:
    match element:
        case {"type": "user", "user_id": user}:
            return f"<@{user}>"
        case {"type": "rich_text_list", "elements": items}:
            return "\n".join(f"• {_escaped(item)}" for item in items)
        case {"elements": runs}:
            return "".join(map(_escaped, runs))
    return html.escape(spelled(element), quote=False)


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": button.label[:_LABEL_LENGTH]}
    return {"type": "button", "text": label, "action_id": button.action, "value": button.action}


class RichText(Struct, frozen=True):
    users: Mapping[str, str]  # The user's id for each tag that may become a mention.
    links: bool = True
    styles: tuple[str, ...] = ()
    url: str = ""

    def formatted(self, markdown: str) -> list[Json]:
        parts: list[Json] = []
        for part in self._blocks(Node(_MARKDOWN.parse(as_meant(markdown)))):
            last = parts[-1] if parts else {}
            if last.get("type") == part["type"] == _SECTION:
                last["elements"] += [_text("\n\n"), *part["elements"]]
            elif _continues(last, part):
                last["elements"] += part["elements"]
            else:
                parts.append(part)
        return parts or self.plain(markdown)

    def plain(self, text: str) -> list[Json]:
        return [_part(_SECTION, list(self._words(text.replace("\0", ""))) or [_text(" ")])]

    def _blocks(self, parent: Node, kind: str = _SECTION, depth: int = 0) -> Iterator[Json]:
        for node in parent.children:
            match node.type:
                case "paragraph" | "heading":
                    writer = self._with("bold") if node.type == "heading" else self
                    if elements := list(writer._inline(node)):
                        yield _part(kind, elements)
                case "fence" | "code_block":
                    yield _preformatted(node.content.removesuffix("\n"))
                case "table":
                    yield _preformatted(self._table(node))
                case "blockquote":
                    yield from self._blocks(node, "rich_text_quote", depth)
                case "bullet_list" | "ordered_list":
                    yield from self._items(node, depth)
                case "hr":
                    yield _part(kind, [_text("———")])

    def _items(self, listing: Node, depth: int) -> Iterator[Json]:
        """Slack's lists are flat and hold only text, so each item starts as a list of its own."""
        for number, item in enumerate(listing.children, int(listing.attrs.get("start", 1))):
            parts = list(self._blocks(item, depth=depth + 1))
            has_text = parts and parts[0]["type"] == _SECTION
            first = parts.pop(0) if has_text else _part(_SECTION, [_text(" ")])
            entry = _part(_LIST, [first]) | {"style": "bullet", "indent": min(depth, _DEEPEST_LIST)}
            if listing.type == "ordered_list":
                entry |= {"style": "ordered", "offset": max(number - 1, 0)}
            yield from (entry, *parts)

    def _table(self, table: Node) -> str:
        bare = RichText({})
        rows = [
            ["".join(map(spelled, bare._inline(cell))) for cell in row.children]
            for group in table.children
            for row in group.children
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _inline(self, parent: Node) -> Iterator[Json]:
        for node in parent.children:
            match node.type:
                case "text":
                    yield from self._words(node.content)
                case "code_inline":
                    yield self._with("code")._run(node.content, self.url)
                case "softbreak" | "hardbreak":
                    yield _text("\n")
                case "link" | "image":
                    yield from self._link(node, str(node.attrs.get("href", node.attrs.get("src"))))
                case _:
                    yield from self._with(_STYLES.get(node.type, ""))._inline(node)

    def _link(self, node: Node, url: str) -> Iterator[Json]:
        if url.startswith(("http://", "https://", "mailto:")):
            yield from list(structs.replace(self, url=url)._inline(node)) or [self._run(url, url)]
        else:  # Slack could not open it, but the reader may want to know where it is.
            yield from (*self._inline(node), self._run(f" ({url})"))

    def _words(self, text: str) -> Iterator[Json]:
        marked = replace_tags(text, lambda tag: f"\0{tag}\0" if tag in self.users else None)
        for number, piece in enumerate(marked.split("\0")):
            if number % 2:
                yield {"type": "user", "user_id": self.users[piece]}
                continue
            for place, run in enumerate(_ADDRESS.split(piece) if self.links else [piece]):
                if run:
                    yield self._run(run, self.url or (run if place % 2 else ""))

    def _run(self, text: str, url: str = "") -> Json:
        run = _text(text) | ({"type": "link", "url": url} if url and self.links else {})
        return run | ({"style": dict.fromkeys(self.styles, True)} if self.styles else {})

    def _with(self, style: str) -> "RichText":
        return structs.replace(self, styles=(*self.styles, style)) if style else self


def spelled(element: Json) -> str:
    """A run of text with no formatting, and so with a link's address written out."""
    text: str = element["text"]
    return text if element.get("url", text) == text else f"{text} ({element['url']})"


def _continues(last: Json, part: Json) -> bool:
    alike = all(last.get(key) == part.get(key) for key in ("type", "style", "indent"))
    if not alike or part["type"] != _LIST:
        return False
    return "offset" not in part or part["offset"] == last["offset"] + len(last["elements"])


def _preformatted(text: str) -> Json:
    return _part("rich_text_preformatted", [_text(text or " ")])


def _part(kind: str, elements: list[Json]) -> Json:
    return {"type": kind, "elements": elements}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
