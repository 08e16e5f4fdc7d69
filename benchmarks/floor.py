"""The least that a durable relay from Telegram to a model can do on our libraries.

It has no features. It is a lower bound for the benchmark, not a product.
"""

import asyncio
import json
from pathlib import Path

import aiohttp
import aiosqlite
from aiohttp import web  # noqa: F401 - A daemon also serves pages, so the floor pays for this too.

# Nouride leaves out the library's unused parts. With them, the floor would look worse than it is.
import nouride.gateways.telegram.library  # noqa: F401

# isort: split
from telegram import Bot
from telegram.request import BaseRequest

MODEL = "http://127.0.0.1:18001/v1/chat/completions"
TELEGRAM = "http://127.0.0.1:18002/bot"
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, chat, text, reply, sent);
CREATE INDEX IF NOT EXISTS by_chat ON messages (chat);
"""


class Request(BaseRequest):
    read_timeout = 60

    def __init__(self, http):
        self.http = http

    async def initialize(self):
        return

    async def shutdown(self):
        return

    async def do_request(self, url, method, request_data=None, **_):
        data = request_data.json_parameters if request_data else None
        async with self.http.request(method, url, data=data) as response:
            return response.status, await response.read()


async def turn(db, http, bot, number, chat):
    messages, answer = [], ""
    history = "SELECT text, reply FROM messages WHERE chat = ? AND id <= ? ORDER BY id"
    for text, reply in await db.execute_fetchall(history, (chat, number)):
        messages.append({"role": "user", "content": text})
        if reply:
            messages.append({"role": "assistant", "content": reply})
    body = {"model": "mock-model", "stream": True, "messages": messages}
    async with http.post(MODEL, json=body) as response:
        async for line in response.content:
            if line.startswith(b"data: {"):
                for choice in json.loads(line[6:])["choices"]:
                    answer += choice["delta"].get("content", "")
    await db.execute("UPDATE messages SET reply = ? WHERE id = ?", (answer, number))
    await db.commit()
    await bot.send_message(chat, answer)
    await db.execute("UPDATE messages SET sent = 1 WHERE id = ?", (number,))
    await db.commit()


async def main():
    db = await aiosqlite.connect(Path.home() / "floor.db")
    await db.executescript(SCHEMA)
    http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
    bot = Bot("123456:x", TELEGRAM, request=Request(http), get_updates_request=Request(http))
    offset = None
    async with asyncio.TaskGroup() as turns:
        for row in await db.execute_fetchall("SELECT id, chat FROM messages WHERE sent IS NULL"):
            turns.create_task(turn(db, http, bot, *row))
        while True:
            updates = await bot.get_updates(offset, timeout=30)
            rows = [(each.update_id, each.message.chat_id, each.message.text) for each in updates]
            await db.executemany(
                "INSERT OR IGNORE INTO messages VALUES (?, ?, ?, NULL, NULL)", rows
            )
            await db.commit()
            for number, chat, _ in rows:
                turns.create_task(turn(db, http, bot, number, chat))
                offset = number + 1


if __name__ == "__main__":
    asyncio.run(main())
