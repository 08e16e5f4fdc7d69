"""Imports python-telegram-bot without the parts that we never use."""

import importlib
import sys
from types import SimpleNamespace
from typing import Any

_STAND_INS: dict[str, Any] = {
    # For Telegram Passport, and optional to the library. None means "not installed".
    "cryptography": None,
    # Its own transport, which loads all of httpx. Each of our bots is given `Transport` instead.
    "telegram.request._httpxrequest": SimpleNamespace(HTTPXRequest=type("Unused", (), {})),
}


def _import_library() -> None:
    stand_ins = {name: module for name, module in _STAND_INS.items() if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        importlib.import_module("telegram")
    finally:
        for name in stand_ins:
            del sys.modules[name]


_import_library()
