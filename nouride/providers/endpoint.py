"""One model on one server."""

from urllib.parse import urlsplit

from msgspec import Struct

from nouride.config.settings import ProviderSettings

_ANTHROPIC_VERSION = "2023-06-01"


class Endpoint(Struct, frozen=True):
    name: str  # As "provider/model".
    settings: ProviderSettings

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]

    @property
    def model(self) -> str:
        return self.name.partition("/")[2]

    @property
    def host(self) -> str:
        """The host and port, without any password, for error messages."""
        return urlsplit(self.settings.base_url).netloc.rpartition("@")[2]

    @property
    def root(self) -> str:
        """The base URL without its /v1."""
        return self.settings.base_url.rstrip("/").removesuffix("/v1")

    @property
    def headers(self) -> dict[str, str]:
        """A configured header replaces ours of the same name."""
        key = self.settings.api_key.strip()
        ours = {"authorization": key and f"Bearer {key}"}
        if self.settings.kind == "anthropic":
            ours = {"anthropic-version": _ANTHROPIC_VERSION, "x-api-key": key}
        configured = {name.lower(): value.strip() for name, value in self.settings.headers.items()}
        return {name: value for name, value in (ours | configured).items() if value}

    @property
    def is_ollama(self) -> bool:
        return self.provider == "ollama" or self.host.endswith(":11434")

    @property
    def is_self_hosted(self) -> bool:
        return self.is_ollama or self.settings.base_url.startswith("http:")

    def is_vendor(self, *vendors: str) -> bool:
        return any(name == self.provider or name in self.settings.base_url for name in vendors)

    def url(self, path: str) -> str:
        if self.settings.kind == "anthropic":  # Its SDK's base URL has no /v1, but people add one.
            return f"{self.root}/v1/{path}"
        return f"{self.settings.base_url.rstrip('/')}/{path}"
