"""Discord's failures in the daemon's terms, each with its fix."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import discord

from nouride.core.gateway import GatewayError, RateLimited, Refused
from nouride.core.markdown import one_line

TOKEN_FIX = (
    "Get one in the developer portal (your application, Bot, Reset Token) and put it in this "
    "connection's `token`."
)
WRONG_TOKEN = f"Discord does not accept the token. {TOKEN_FIX}"
UNKNOWN_MESSAGE = 10008
UNREADABLE = (KeyError, TypeError, ValueError)  # From the library, for a payload of a new shape.
# Too fast, switched off for a while, or stopped by Cloudflare.
_PASSING_CODES = (20016, 20028, 20029, 40003, 40062, 40004, 40006, 40333)
_FIXES = {
    40005: "A bot's file can be at most 10 MB.",
    50001: "Give the bot's role View Channel there.",
    50007: "The person must share a server with the bot, and allow direct messages from it.",
    50013: (
        "Give the bot's role Send Messages, Send Messages in Threads, Create Public Threads, "
        "Attach Files, Add Reactions and Read Message History there."
    ),
}


class BadToken(GatewayError):
    """Passing, as far as a send goes: the message is kept until the token has been mended."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except discord.RateLimited as error:
        raise RateLimited(error.retry_after) from None
    except discord.LoginFailure:
        raise BadToken(WRONG_TOKEN) from None
    except discord.HTTPException as error:
        raise _from_answer(error) from None
    except TimeoutError:
        raise GatewayError("Discord did not answer in time") from None
    except (aiohttp.ClientError, OSError) as error:
        raise GatewayError(f"Discord cannot be reached: {one_line(str(error), 200)}") from None


def _from_answer(error: discord.HTTPException) -> GatewayError:
    detail = one_line(error.text, 200).rstrip(".")
    if error.status == 401:
        return BadToken(WRONG_TOKEN)
    # A 403 with a web page in it comes from Cloudflare, and is about our address, not this call.
    if error.status >= 500 or (error.status == 403 and detail.startswith("<")):
        return GatewayError(f"Discord is not available (HTTP {error.status})")
    if error.code in _PASSING_CODES:
        return GatewayError(f"Discord refuses for now: {detail}")
    return Refused(f"Discord refused: {detail}. {_FIXES.get(error.code, '')}".rstrip())
