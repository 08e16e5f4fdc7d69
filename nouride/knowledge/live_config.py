"""Holds the last good snapshot of the home."""

from collections.abc import Callable, Mapping

from msgspec import structs

from nouride.config.home import Home
from nouride.core.secrets import Secrets
from nouride.knowledge.snapshot import Snapshot, load_snapshot


class LiveConfig:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.current = load_snapshot(home)
        self._subscribers: list[Callable[[], None]] = []

    def subscribe(self, on_reload: Callable[[], None]) -> None:
        self._subscribers.append(on_reload)

    def add_secrets(self, values: set[str]) -> None:
        """For tokens that were renewed just now. The next reload finds them in their file."""
        secrets = Secrets(self.current.secrets.values | values)
        if secrets.values != self.current.secrets.values:
            self.current = structs.replace(self.current, secrets=secrets)

    def reload(self) -> list[str]:
        """Returns what changed. On `ConfigError` the last snapshot stays."""
        old, self.current = self.current, load_snapshot(self.home, earlier=self.current)
        for on_reload in self._subscribers:
            on_reload()
        return _changes(old, self.current)


def _changes(old: Snapshot, new: Snapshot) -> list[str]:
    sections = [
        f"[{name}] changed"
        for name in old.settings.__struct_fields__
        if name != "gateways" and getattr(old.settings, name) != getattr(new.settings, name)
    ]
    return [
        *sections,
        *_compare("connection", old.connections, new.connections),
        *_compare("agent", old.agents, new.agents),
        *_compare("person", old.people.entries, new.people.entries),
        *_compare("skill", old.skills.usable, new.skills.usable),
    ]


def _compare(noun: str, old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [
        f"{noun} {name} {'added' if name not in old else 'changed' if name in new else 'removed'}"
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]
