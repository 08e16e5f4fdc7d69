"""Downloads a URL that someone else chose, within limits, and only from an allowed address."""

from __future__ import annotations

import asyncio
import io
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from msgspec import Struct, structs

from nouride.core.errors import NourideError
from nouride.core.markdown import one_line
from nouride.policy.tool_calls.urls import MAX_URL_LENGTH
from nouride.tools.web.addresses import is_listed, is_public, literal_address

if TYPE_CHECKING:
    from aiohttp import AddrInfoType, ClientResponse, ClientSession
    from aiohttp.abc import AbstractResolver
    from yarl import URL

_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)


class FetchError(NourideError):
    pass


class NotPublic(FetchError):
    pass


class Download(Struct, frozen=True):
    url: str  # After redirects.
    media_type: str
    charset: str | None
    content: bytes = b""  # Empty if it was saved to a file.


class Fetcher(Struct, frozen=True):
    allowed: Callable[[str], bool] = is_public
    resolver: AbstractResolver | None = None  # None is the system's.
    seconds: float = 30
    private_hosts: tuple[str, ...] = ()  # Each is open at whatever address it has.

    def check(self, url: str) -> URL:
        """Refuses what can be refused without a lookup."""
        from yarl import URL

        if len(url) > MAX_URL_LENGTH:
            raise FetchError(f"The URL is longer than {MAX_URL_LENGTH:,} characters.")
        try:
            target = URL(url).with_fragment(None)
        except ValueError as error:
            raise FetchError(f"That is not a valid URL: {error}.") from error
        if target.scheme not in ("http", "https") or not target.raw_host:
            raise FetchError("Only a whole http:// or https:// URL can be fetched.")
        if "@" in target.raw_authority:
            raise FetchError("Refused: the URL holds a user name or password.")
        address = literal_address(target.raw_host)
        if address and not self._rule_for(target)(address):
            raise _not_public(target)
        return target

    async def get(
        self, url: str, limit: int, follow: Callable[[URL, URL], bool] = lambda old, new: True
    ) -> Download:
        """`limit` is in bytes, once decompressed. Raises `FetchError`."""
        content = io.BytesIO()
        download = await self.save(url, content, lambda media_type: limit, follow)
        return structs.replace(download, content=content.getvalue())

    async def save(
        self,
        url: str,
        file: BinaryIO,
        limit_for: Callable[[str], int],
        follow: Callable[[URL, URL], bool],
    ) -> Download:
        """Like `get`, but into a file, and with a limit that depends on the media type."""
        target = self.check(url)
        try:
            async with asyncio.timeout(self.seconds):
                for _ in range(_MAX_REDIRECTS + 1):
                    answer = await self._request(target, file, limit_for)
                    if isinstance(answer, Download):
                        return answer
                    old, target = target, self.check(answer)
                    if not follow(old, target):
                        raise FetchError(f"It redirects to {target}, which was not fetched.")
        except TimeoutError as error:
            raise FetchError(f"{target.raw_host} took more than {self.seconds:g} s.") from error
        raise FetchError(f"It redirects more than {_MAX_REDIRECTS} times.")

    def _rule_for(self, target: URL) -> Callable[[str], bool]:
        if is_listed(str(target.raw_host), target.port, self.private_hosts):
            return lambda address: True
        return self.allowed

    async def _request(
        self, target: URL, file: BinaryIO, limit_for: Callable[[str], int]
    ) -> Download | str:
        """The download, or the URL that it redirects to."""
        from aiohttp import ClientConnectorError, ClientError
        from aiohttp.http import HttpProcessingError

        sockets = _Sockets(self._rule_for(target))
        try:
            async with (
                self._session(sockets) as session,
                session.get(target, allow_redirects=False) as response,
            ):
                if response.status in _REDIRECTS and "Location" in response.headers:
                    return str(target.join(type(target)(response.headers["Location"])))
                return await _download(response, file, limit_for(response.content_type))
        except (ClientError, HttpProcessingError, ValueError) as error:
            if sockets.refused and isinstance(error, ClientConnectorError):
                raise _not_public(target) from error
            cause = one_line(str(error), 300) or type(error).__name__
            raise FetchError(f"Could not fetch from {target.raw_host}: {cause}") from error

    def _session(self, sockets: _Sockets) -> ClientSession:
        import aiohttp

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(resolver=self.resolver, socket_factory=sockets.open),
            headers={"User-Agent": "Nouride", "Accept-Encoding": "gzip, deflate"},
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,  # A proxy would do the connecting, and .netrc would add passwords.
        )


class _Sockets(Struct):
    """Checks the address that a socket is made for, so no second lookup can change it."""

    allowed: Callable[[str], bool]
    refused: bool = False

    def open(self, address: AddrInfoType) -> socket.socket:
        family, kind, protocol, _, (host, *_) = address
        if not self.allowed(str(host)):
            self.refused = True
            raise PermissionError
        return socket.socket(family, kind, protocol)


async def _download(response: ClientResponse, file: BinaryIO, limit: int) -> Download:
    if not 200 <= response.status < 300:
        reason = one_line(ascii(response.reason or "")[1:-1], 60)
        raise FetchError(f"{response.url.raw_host} answered {response.status} {reason}.")
    too_large = FetchError(f"It is larger than the limit of {limit / 1e6:g} MB.")
    if (response.content_length or 0) > limit:
        raise too_large
    async for chunk in response.content.iter_chunked(2**16):
        file.write(chunk)
        if file.tell() > limit:
            raise too_large
    return Download(str(response.url), response.content_type, response.charset)


def _not_public(target: URL) -> NotPublic:
    return NotPublic(f"Refused: {target.raw_host} is not at a public address.")
