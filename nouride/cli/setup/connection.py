"""Asks for a bot's credentials, tries them, and saves the connection."""

from msgspec import Struct

from nouride.cli.parser import setup_fields
from nouride.cli.setup.questions import Questions
from nouride.config.decode import decode, nearest
from nouride.config.edit import Changes
from nouride.config.env_file import store_secret
from nouride.config.home import Home
from nouride.config.settings import PLATFORMS, Secret, label_of, settings_class
from nouride.core.address import Account
from nouride.core.errors import NourideError
from nouride.gateways.registry import check, sign_in
from nouride.knowledge.snapshot import Snapshot, edit_config, load_snapshot


class Bot(Struct, frozen=True):
    account: Account
    section: tuple[str, str, str]  # Its table in config.toml.


async def set_up_connection(home: Home, questions: Questions) -> Bot | None:
    default = _flagged_platform(questions) or (PLATFORMS[0] if questions.interactive else "none")
    choices = [*PLATFORMS, "none"]
    question = f"Platform ({', '.join(choices)})"
    platform = (await questions.ask("platform", question, default, choices)).lower()
    if platform == "none":
        return None
    if platform not in PLATFORMS:
        raise NourideError(f'There is no platform "{platform}". {nearest(platform, choices)}')
    snapshot = load_snapshot(home)
    agent = await _choose_agent(snapshot, questions)
    name = questions.lasting_flag("name") or agent
    if questions.interactive:
        print(settings_class(platform).hint)
    values, secret_keys = await _credentials(home, platform, questions)

    settings = decode(values, settings_class(platform), home.config, None)
    for other, existing in snapshot.connections.items():
        if existing.identity == settings.identity and other != f"{platform}.{name}":
            raise NourideError(f"That bot is already the connection {other}. Make another.")
    account = await check(settings)

    section = ("gateways", platform, name)
    for key in secret_keys:
        values[key] = store_secret(home, (*section, key), values[key])
    changes: Changes = {(*section, key): value for key, value in {**values, "agent": agent}.items()}
    edit_config(home, changes)
    print(f"{account.handle or account.name} on {platform} will speak for {agent}.")
    return Bot(account, section)


def _flagged_platform(questions: Questions) -> str:
    """Several take --token, so the one with the most of its flags given is meant."""
    given = {
        name: sum(bool(questions.flag(key.name)) for key in setup_fields(name) if key.required)
        for name in PLATFORMS
    }
    return max(given, key=given.__getitem__) if any(given.values()) else ""


async def _choose_agent(snapshot: Snapshot, questions: Questions) -> str:
    question = f"Agent ({', '.join(snapshot.agents)})"
    agent = await questions.ask("agent", question, snapshot.default_agent, list(snapshot.agents))
    if agent not in snapshot.agents:
        raise NourideError(f'There is no agent "{agent}". {nearest(agent, snapshot.agents)}')
    return agent


async def _credentials(
    home: Home, platform: str, questions: Questions
) -> tuple[dict[str, str], list[str]]:
    """Every key that the platform requires, and which of them are secret."""
    values: dict[str, str] = {}
    kind, secret_keys = settings_class(platform), []
    for field in setup_fields(platform):
        if field.name == "token" and kind.signs_in_by_password and not questions.flag("token"):
            decode({**values, "token": ""}, kind, home.config, None)  # Before a password is sent.
            user = await questions.require("user", "The bot's user name", secret=False)
            password = await questions.require("password", "Its password", secret=True)
            values["token"] = await sign_in(kind, values, user, password)
            secret_keys.append("token")
        elif field.required:
            secret = field.type == Secret
            label = label_of(field)
            values[field.name] = await questions.require(field.name, label, secret=secret)
            if secret:
                secret_keys.append(field.name)
        elif address := questions.lasting_flag(field.name):
            values[field.name] = address
    return values, secret_keys
