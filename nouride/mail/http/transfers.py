"""Files in and out: the `attachment` tool, and the signed URLs that it gives."""

import base64
import contextlib
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from nouride.mail import views
from nouride.mail.http.requests import answering_errors, as_json, read_body
from nouride.mail.http.signed_urls import LIFE_SECONDS, SignedUrl, SignedUrls
from nouride.mail.messages import files
from nouride.mail.system import MailSystem
from nouride.mail.views import Json
from nouride.policy.mail.errors import invalid
from nouride.policy.mail.model import File, MailAccount
from nouride.policy.mail.restrictions import check_may_send
from nouride.tools.web.fetcher import Fetcher, FetchError

_INLINE_BYTES = 200_000  # More would flood a model's window.
_HOW_TO_SEND = "To send it, write its path in a message."


class AttachmentArguments(Struct, forbid_unknown_fields=True):
    path_or_url: str = ""
    filename: str = ""
    upload: bool = False
    relay: bool = False
    file_data: str = ""
    mime_type: str = ""


class Transfers(Struct, frozen=True):
    system: MailSystem
    signed_urls: SignedUrls
    fetcher: Fetcher

    def routes(self) -> list[Route]:
        return [
            Route("/upload/{signature}", answering_errors(self._put), methods=["PUT", "POST"]),
            Route("/download/{signature}", answering_errors(self._get)),
        ]

    async def attachment(
        self, me: MailAccount, arguments: AttachmentArguments, base_url: str
    ) -> Json:
        if arguments.relay:
            return _stored(await self._relay(me, arguments))
        if not (arguments.upload or arguments.file_data):
            return await self._download(me, arguments.path_or_url, base_url)
        check_may_send(me)
        if not (name := arguments.filename or arguments.path_or_url):
            raise invalid("Give a filename.")
        described = files.new_file(name, arguments.mime_type)
        if arguments.file_data:
            content = _decoded(arguments.file_data)
            return _stored(await files.save(self.system, me, described, content))
        return {
            "path": described.path,
            "upload_url": base_url + self.signed_urls.issue(SignedUrl("upload", me, described)),
            "expires_in_seconds": LIFE_SECONDS,
            "next": f"PUT the bytes there, as with curl -T FILE URL. {_HOW_TO_SEND}",
        }

    async def _relay(self, me: MailAccount, arguments: AttachmentArguments) -> File:
        check_may_send(me)
        try:
            got = await self.fetcher.get(arguments.path_or_url, files.size_limit(self.system))
        except FetchError as error:
            raise invalid(str(error)) from error
        name = arguments.filename or unquote(urlsplit(got.url).path)
        described = files.new_file(name, arguments.mime_type or got.media_type)
        return await files.save(self.system, me, described, got.content)

    async def _download(self, me: MailAccount, path: str, base_url: str) -> Json:
        file = await files.find(self.system, me, path)
        url = base_url + self.signed_urls.issue(SignedUrl("download", me, file))
        shown = views.file(file) | {"download_url": url}
        if file.size > _INLINE_BYTES:
            return shown
        content = await files.content_of(self.system, file.id)
        with contextlib.suppress(UnicodeDecodeError):
            return shown | {"content": content.decode()}
        return shown | {"file_data": base64.b64encode(content).decode()}

    async def _put(self, request: Request) -> Response:
        system = self.system
        signed = self.signed_urls.redeem("upload", request.path_params["signature"])
        assert signed.file
        await system.refreshed(signed.account)
        content = await read_body(request, files.size_limit(system), files.too_large(system))
        me = await system.refreshed(signed.account)
        return as_json(_stored(await files.save(system, me, signed.file, content)), 201)

    async def _get(self, request: Request) -> Response:
        signed = self.signed_urls.redeem("download", request.path_params["signature"])
        assert signed.file
        me = await self.system.refreshed(signed.account)
        file = await files.find(self.system, me, signed.file.id)
        # It is always served as a download, so that a browser never runs uploaded HTML here.
        return FileResponse(
            files.location(self.system, file.id),
            headers={"X-Content-Type-Options": "nosniff"},
            media_type="application/octet-stream",
            filename=file.name,
        )


def _stored(file: File) -> Json:
    return views.file(file) | {"next": _HOW_TO_SEND}


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise invalid(f"file_data is not base64: {error}.") from error
