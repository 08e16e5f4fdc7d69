import asyncio
import json
import os
import re
import signal

from nouride.config.home import Home
from nouride.control.lock import holder_of
from tests.support.model_server import Answer, Failure, obedient
from tests.support.program import order, until


async def test_a_reply_is_printed_as_written_but_for_control_characters(nouride, model):
    model.mind = lambda _: "**a** \\* `b`\n\n\tc 👩‍💻 \x1b]0;title\x07 \x9b2J\rd"
    done = await nouride.chat("hi")
    assert done.out == "**a** \\* `b`\n\n\tc 👩‍💻 \\x1b]0;title\\x07 \\x9b2J\\rd\n"
    assert (done.status, done.err) == (0, "")


async def test_the_daemons_texts_are_plain_and_the_prompt_is_exact(nouride, model):
    nouride.persona("ada")
    nouride.write("personas/ada/SOUL.md", "Keep **this**, \\* and\n```sh\n`that`\n```\n")
    done = await nouride.chat("hi", "/prompt", "/agents", order("exec", command="touch *_a_"))
    assert f"ada heard: hi\n{model.requests[0].system}\n- ada (idle)" in done.out
    assert "\ntouch *_a_\n" in done.out
    approval = re.search(r"^/approve (\w+) ", done.out, re.M)[1]
    later = await nouride.chat(f"/approve {approval}")
    assert "[ada] exec touch *_a_\n" in later.out
    assert (nouride.shared / "*_a_").exists()


async def test_a_room_names_speakers_and_shows_reactions(nouride):
    lines = ("@nox hi", "@nouva " + order("react", emoji="👍"))
    done = await nouride.chat(*lines, flags=["--room"])
    assert done.out.startswith("nox: nox heard: nox hi\n")
    assert "[nouva] reacted with 👍\n" in done.out


async def test_input_as_editors_save_it(nouride, model):
    done = await nouride.run("chat", stdin="\ufeffone\r\n\r\n \t\n\ufeffdeux é\r\nlast".encode())
    assert [seen.said for seen in model.requests] == ["one", "deux é", "last"]
    assert done.status == 0


async def test_bad_lines_are_refused_and_the_next_is_read(nouride, model):
    model.window = 1_000_000
    nouride.configure(providers={"mock": {"context_window": model.window}})
    model.mind = lambda seen: str(len(seen.said))
    lines = [b"caf\xe9", b"x" * 200_001, "é".encode() * 200_000, b"ok"]
    done = await nouride.run("chat", stdin=b"\r\n".join(lines))
    not_text, too_long, *replies = done.out.splitlines()
    assert "not UTF-8" in not_text
    assert "200,000" in too_long
    assert (replies, done.status) == (["200000", "2"], 1)


async def test_a_gigantic_line_is_refused_before_it_ends(pipe):
    chat = await pipe()
    chat.process.stdin.write(b"x" * 300_000)
    assert "200,000" in await chat.line()
    assert await chat.ask("x" * 20_000_000 + "\nnext") == "nouva heard: next"
    assert await chat.end() == 1


async def test_attach_and_quit(nouride, model):
    (nouride.home.parent / "my notes.txt").write_text("inside")
    done = await nouride.chat(
        "/attach nowhere",
        "/attach 'my notes.txt'",
        "/status",
        "read it",
        "/ATTACH ~/my notes.txt",
        "/quit",
        "never sent",
    )
    assert "nowhere: there is no such file" in done.out
    first, alone = (seen.prompt for seen in model.requests)
    assert "read it" in first
    for prompt in (first, alone):
        saved = re.search(r"\[Attached document: (.*)\]", prompt)[1]
        assert (nouride.home / saved).read_text() == "inside"
    assert done.status == 1


async def test_json_events(nouride, model):
    special = {"fail": Failure(400, "a_*b*"), "odd": "a\u2028\x9b\x1b"}
    model.mind = lambda seen: special.get(seen.said) or obedient(seen)
    lines = ("odd", "fail", order("exec", command="touch a"), "/approve")
    done = await nouride.chat(*lines, flags=["--json"])
    events = [json.loads(line) for line in done.out.splitlines()]
    assert " ".join(event["type"] for event in events) == (
        "idle reply idle failure idle approval idle notice step step_done reply idle"
    )
    assert events[1] == {"type": "reply", "agent": "nouva", "text": "a\u2028\x9b\x1b"}
    assert "\x9b" not in done.out
    assert "a_*b*" in events[3]["text"]
    assert f"/approve {events[5]['id']}" in events[5]["text"]
    assert events[8] == {"type": "step", "agent": "nouva", "text": "exec touch a"}
    assert events[9]["ok"] is True
    assert done.status == 1


async def test_ctrl_c_while_waiting_for_input(pipe):
    chat = await pipe()
    await chat.ask("hi")
    chat.process.send_signal(signal.SIGINT)
    assert await chat.process.wait() == 130
    assert await chat.process.stderr.read() == b""


async def test_a_reader_that_has_gone(pipe):
    reading, writing = os.pipe()
    os.close(reading)
    chat = await pipe(stdout=writing)
    os.close(writing)
    chat.say("/help")
    assert await chat.process.wait() == 141
    assert await chat.process.stderr.read() == b""


async def test_clients_of_a_running_daemon_in_a_deep_home(nouride, pipe):
    deep = nouride.home.parent / ("d" * 200) / ("e" * 200)
    deep.parent.mkdir()
    nouride.home.rename(deep)
    nouride.env["NOURIDE_HOME"] = str(deep)
    daemon = await nouride.start()
    first, same, other = await pipe(), await pipe(), await pipe("--chat", "other")
    assert await first.ask("one") == "nouva heard: one"
    assert await other.ask("two") == "nouva heard: two"
    same.say("three")
    assert await first.line() == "nouva heard: three"  # Its own input is idle.
    assert holder_of(Home(deep)) == ("run", daemon.process.pid)
    await daemon.stop()
    assert await other.process.wait() == 2
    assert await other.process.stdout.read() == b""
    assert b"The daemon has stopped" in await other.process.stderr.read()


async def test_a_chat_outlives_the_one_whose_daemon_it_joined(nouride, model, pipe):
    host = await pipe()
    await host.ask("hi")
    assert holder_of(Home(nouride.home)) == ("chat", host.process.pid)
    gate = asyncio.Event()
    model.mind = lambda seen: Answer(f"about {seen.said}", gate=gate)
    guest = await pipe("nox")
    guest.say("this")
    await until(lambda: len(model.requests) == 2)
    assert await host.end() == 0
    gate.set()
    assert await guest.line() == "about this"
    assert await guest.ask("that") == "about that"
    assert await guest.end() == 0
