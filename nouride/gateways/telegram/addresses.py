"""Telegram's chats, users and message ids, in the daemon's terms and back."""

import telegram

from nouride.core.address import Account, Chat

PLATFORM = "telegram"
_GENERAL_TOPIC = 1  # Telegram refuses this id in a send: General is the room itself.
_SUPERGROUPS_BELOW = -(10**12)


def room(chat_id: int) -> Chat:
    return Chat(PLATFORM, str(chat_id))


def chat_of(message: telegram.MaybeInaccessibleMessage, connection: str) -> Chat:
    topic = None
    # Outside a topic, `message_thread_id` only marks a chain of replies.
    if isinstance(message, telegram.Message) and message.is_topic_message:
        topic = message.message_thread_id
    return Chat(
        PLATFORM,
        str(message.chat.id),
        str(topic) if topic and topic != _GENERAL_TOPIC else "",
        connection if message.chat.type == telegram.Chat.PRIVATE else "",
    )


def topic_of(chat: Chat) -> int | None:
    return int(chat.thread) if chat.thread else None


def account_of(user: telegram.User) -> Account:
    return Account(PLATFORM, str(user.id), user.full_name, user.username or "", user.is_bot)


def id_of(message: telegram.Message) -> str:
    return message_id_of(message.chat_id, message.id)


def message_id_of(chat_id: int, number: int) -> str:
    """It includes the chat, since numbers start again when a group becomes a supergroup."""
    return f"{chat_id}:{number}"


def locate(message_id: str) -> tuple[int, int]:
    chat_id, _, number = message_id.partition(":")
    return int(chat_id), int(number)


def shares_ids(chat_id: int) -> bool:
    """Only in a supergroup does a message have the same number for every bot."""
    return chat_id < _SUPERGROUPS_BELOW
