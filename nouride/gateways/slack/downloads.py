"""Fetches a file that was shared with the bot. The token goes to Slack and nowhere else."""

from http import HTTPStatus

import aiohttp
from yarl import URL

from nouride.core.gateway import GatewayError, Refused
from nouride.gateways.files import TRANSFER_SECONDS, read_within_limit
from nouride.gateways.slack.client import Client, errors, how_to_add, pause_for

_SLACK_DOMAINS = (".slack.com", ".slack-edge.com", ".slack-files.com", ".slack-gov.com")
_REDIRECTS = 5


def is_slacks(url: URL, api_base: URL) -> bool:
    if (url.scheme, url.host, url.port) == (api_base.scheme, api_base.host, api_base.port):
        return True
    return url.scheme == "https" and f".{url.host}".endswith(_SLACK_DOMAINS)


async def download(client: Client, file_id: str) -> bytes:
    web = client.web
    with errors():
        # The event itself has no address for a file from another organisation.
        file = (await web.files_info(file=file_id))["file"]
        url = URL(file.get("url_private_download") or file.get("url_private") or "")
        async with aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {web.token}"},
            timeout=aiohttp.ClientTimeout(total=TRANSFER_SECONDS),
            proxy=web.proxy,
        ) as session:
            for _ in range(_REDIRECTS):
                if not is_slacks(url, URL(web.base_url)):
                    raise Refused("it is not stored at Slack. Upload the file itself.")
                async with session.get(url, allow_redirects=False) as answer:
                    if "Location" not in answer.headers:
                        return await _content(answer, file.get("size", 0))
                    url = url.join(URL(answer.headers["Location"]))
    raise Refused("Slack redirected the download too often.")


async def _content(answer: aiohttp.ClientResponse, size: int) -> bytes:
    if answer.status == HTTPStatus.TOO_MANY_REQUESTS:
        raise pause_for(answer.headers.get("Retry-After", ""))
    if answer.status != HTTPStatus.OK:
        failure = GatewayError if answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR else Refused
        raise failure(f"Slack answered the download with HTTP {answer.status}.")
    content = await read_within_limit(answer.content.iter_any())
    # The size tells a login page from a file that really is HTML.
    if answer.content_type == "text/html" and len(content) != size:
        raise Refused(f"Slack sent its login page instead. {how_to_add(['files:read'])}")
    return content
