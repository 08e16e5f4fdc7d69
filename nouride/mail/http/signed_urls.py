"""Signed URLs. Each allows one action for one account, once, and expires soon."""

import secrets
import time
from typing import Literal

from msgspec import Struct, field

from nouride.policy.mail.errors import Code, MailError
from nouride.policy.mail.model import File, MailAccount

LIFE_SECONDS = 600
_MOST = 10_000
Purpose = Literal["upload", "download", "listen"]


class SignedUrl(Struct, frozen=True):
    purpose: Purpose
    account: MailAccount
    file: File | None = None
    expires_at: float = field(default_factory=lambda: time.monotonic() + LIFE_SECONDS)


class SignedUrls:
    def __init__(self) -> None:
        self._issued: dict[str, SignedUrl] = {}

    def issue(self, signed: SignedUrl) -> str:
        """Returns the URL's path."""
        if len(self._issued) >= _MOST:
            del self._issued[next(iter(self._issued))]
        signature = secrets.token_urlsafe(32)
        self._issued[signature] = signed
        return f"/{signed.purpose}/{signature}"

    def redeem(self, purpose: Purpose, signature: str) -> SignedUrl:
        signed = self._issued.pop(signature, None)
        if signed is None or signed.purpose != purpose or signed.expires_at < time.monotonic():
            raise MailError(Code.UNAUTHORIZED, "This URL is used or expired. Ask for a new one.")
        return signed
