"""How a file has to be labelled. WhatsApp takes only the media types that it lists."""

from pathlib import PurePath
from typing import Literal

Kind = Literal["image", "audio", "video", "document"]
_OFFICE = "application/vnd.openxmlformats-officedocument"
_TYPES: dict[str, tuple[Kind, str]] = {
    ".jpg": ("image", "image/jpeg"),
    ".jpeg": ("image", "image/jpeg"),
    ".png": ("image", "image/png"),
    ".aac": ("audio", "audio/aac"),
    ".m4a": ("audio", "audio/mp4"),
    ".mp3": ("audio", "audio/mpeg"),
    ".mp4": ("video", "video/mp4"),
    ".pdf": ("document", "application/pdf"),
    ".doc": ("document", "application/msword"),
    ".xls": ("document", "application/vnd.ms-excel"),
    ".ppt": ("document", "application/vnd.ms-powerpoint"),
    ".docx": ("document", f"{_OFFICE}.wordprocessingml.document"),
    ".xlsx": ("document", f"{_OFFICE}.spreadsheetml.sheet"),
    ".pptx": ("document", f"{_OFFICE}.presentationml.presentation"),
}
_BYTES = {"image": 5_000_000, "audio": 16_000_000, "video": 16_000_000, "document": 100_000_000}
PLAIN: tuple[Kind, str] = ("document", "text/plain")  # Its name still says what it is.


def label(name: str, size: int) -> tuple[Kind, str]:
    """The kind of message and the media type."""
    kind, media_type = _TYPES.get(PurePath(name).suffix.lower(), PLAIN)
    return (kind, media_type) if size <= _BYTES[kind] else PLAIN
