"""One of our texts as the fields of a Slack message."""

import html
import re

from nouride.core.outbound import Button, Text
from nouride.gateways.slack.rich_text import RichText, spelled
from nouride.gateways.slack.wire import Json

_USER_ID = re.compile(r"[UW][A-Z0-9]+")
_NOTIFICATION_BYTES = 3900  # An edit is refused if its `text` is over 4,000 characters.
_LABEL_LENGTH = 75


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
