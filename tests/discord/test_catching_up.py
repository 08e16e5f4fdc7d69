"""What was written while the bot had no session is read once it has one."""

from datetime import UTC, datetime, timedelta

from discord.utils import time_snowflake

from nouride.core.inbound import Membership
from nouride.gateways.discord.cursors import Cursors
from tests.support.discord.server import rate_limit
from tests.support.discord.world import CONNECT, HISTORY, VOICE
from tests.support.program import until


async def test_channels_threads_and_direct_chats_are_read_in_order(bench, server, driver):
    server.skew = 7200  # By this machine's clock, the old message is still to come.
    owner, room = driver.owner, server.room("ada")
    server.say(room, owner, "ancient", ago=600)
    await bench.start()
    known = server.direct(driver.stranger, "ada")
    server.say(known, driver.stranger, "before")
    await bench.host.hears("before")
    await bench.stop()

    missed = [f"missed {number}" for number in range(250)]
    for text in missed:
        server.say(room, owner, text)
    new, silent = server.thread(room, "new"), server.thread(room, "silent")
    server.say(new, owner, "in a new thread")
    server.say(silent, owner, "in an archived thread")
    silent.archived_at = server.now() + 3600
    server.say(known, driver.stranger, "in a known chat")
    server.say(server.direct(owner, "ada"), owner, "the owner's first word")
    server.skew += 7200
    server.failures["get_messages"].append(rate_limit(1))
    await bench.start()
    server.say(room, owner, "live")
    await bench.host.hears("live")
    await bench.host.hears("archived")

    in_room = [m.text for m in bench.host.messages if m.chat.key == f"discord:{room.id}"]
    assert in_room == [*missed, "live"]
    assert {m.text: m.chat.key for m in bench.host.messages if m.text not in in_room} == {
        "before": f"discord.ada:{known.id}",
        "in a known chat": f"discord.ada:{known.id}",
        "the owner's first word": f"discord.ada:{server.direct(owner, 'ada').id}",
        "in a new thread": f"discord:{room.id}/{new.id}",
        "in an archived thread": f"discord:{room.id}/{silent.id}",
    }


async def test_a_live_message_does_not_move_a_cursor_past_a_gap(bench, server, driver):
    places = [server.room("ada"), server.direct(driver.owner, "ada")]
    await bench.start()
    await bench.stop()
    for place in places:
        server.say(place, driver.owner, f"missed in {place.id}")
        server.unreadable.add(place.id)
    await bench.start()
    for place in places:
        server.say(place, driver.owner, f"live in {place.id}")
        await bench.host.hears(f"live in {place.id}")
    assert "still to be read" in bench.host.warnings["catch-up"]
    await bench.stop()

    server.unreadable.clear()
    await bench.start()
    for place in places:
        await bench.host.hears(f"missed in {place.id}")
    await until(lambda: not bench.host.warnings["catch-up"])


async def test_a_message_that_cannot_be_read_blocks_no_other(bench, server, driver):
    room = server.room("ada")
    await bench.start()
    server.say(room, driver.owner, "odd", attachments=[{}])
    server.say(room, driver.owner, "live")
    await bench.host.hears("live")
    assert "could not be read" in bench.host.warnings["unreadable"]
    await bench.stop()

    server.say(room, driver.owner, "odd", attachments=[{}])
    await bench.start()
    await until(lambda: "could not be read" in bench.host.warnings["catch-up"])
    server.say(room, driver.owner, "still connected")
    await bench.host.hears("still connected")


async def test_a_message_whose_channel_cannot_be_looked_up_is_kept(bench, server, driver):
    room = server.room("ada")
    unlisted = server.thread(room, "old")
    unlisted.archived_at = server.now()
    await bench.start()
    server.failures["get_channel"].append(rate_limit(0))
    server.say(unlisted, driver.owner, "revived")
    server.room("ada")  # Like a heartbeat, it brings on the next try.
    assert (await bench.host.hears("revived")).chat.key == f"discord:{room.id}/{unlisted.id}"
    assert server.calls.count("get_channel") == 2


async def test_lost_access_is_reported(bench, server, driver):
    left, closed = server.room("ada"), server.room("ada")
    await bench.start()
    await until(lambda: "rooms" in bench.host.saved)
    await bench.stop()
    server.remove("ada", left)
    closed.denied = HISTORY
    server.say(closed, driver.owner, "unreadable")
    await bench.start()
    await until(lambda: any("Read Message History" in w for w in bench.host.warnings.values()))
    seats = {e.room.id: e.present for e in bench.host.events if isinstance(e, Membership)}
    assert seats == {left.id: False, closed.id: True}


async def test_a_voice_channels_text_needs_connect_and_a_hidden_one_is_no_room(
    bench, server, driver
):
    open_, closed, hidden = (server.room(name, kind=VOICE) for name in ("ada", "ada", "bo"))
    await bench.start()
    await until(lambda: "rooms" in bench.host.saved)
    await bench.stop()
    closed.denied = CONNECT
    for channel in (open_, closed, hidden):
        server.say(channel, driver.owner, f"missed in {channel.id}")
    await bench.start()
    await until(lambda: any("Connect" in text for text in bench.host.warnings.values()))
    assert [message.text for message in bench.host.messages] == [f"missed in {open_.id}"]
    seats = {event.room.id for event in bench.host.events if isinstance(event, Membership)}
    assert seats == {open_.id, closed.id}


def test_the_floor_stays_behind_what_a_dead_socket_could_have_missed():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    heard = start + timedelta(hours=1)
    cursors = Cursors(start, {1: time_snowflake(start) + 1, 2: time_snowflake(heard)})
    cursors.raise_floor(heard)
    assert cursors.floor == heard - timedelta(minutes=5)
    assert list(cursors.read) == [2]
    assert cursors.after(1, start) == time_snowflake(cursors.floor)
