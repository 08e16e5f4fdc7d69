"""Chooses the tools for a turn."""

from pkgutil import resolve_name
from typing import Any, cast

from msgspec import Struct

from nouride.core.model import ToolSpec
from nouride.core.tool import Tool
from nouride.core.tool_table import TOOL_CLASSES
from nouride.knowledge.turn_context import TurnContext, TurnServices
from nouride.store.database import Store
from nouride.tools.git.agents_file import AgentsFiles
from nouride.tools.guard import Guarded
from nouride.tools.mcp.servers import McpServers
from nouride.tools.typed import ToolContext, TypedTool, schema_of
from nouride.tools.web.fetcher import Fetcher

BUILT_IN: tuple[type[TypedTool[Any]], ...] = tuple(
    resolve_name(f"nouride.tools.{place}") for place in TOOL_CLASSES.values()
)
# These reach the chat's history or the agent's notes, or post with no label.
_NOT_FOR_OUTSIDERS = ("remember", "search_history", "draft_skill", "react", "post_in_thread")


def tools_for(
    store: Store, turn: TurnContext, services: TurnServices, fetcher: Fetcher | None = None
) -> list[Tool]:
    if turn.talk_only:
        return []
    context = ToolContext(turn, services, store, fetcher or Fetcher())
    withheld = _NOT_FOR_OUTSIDERS if turn.outsider else ()
    kinds = (kind for kind in BUILT_IN if kind.name not in withheld)
    tools = (kind(context) for kind in kinds if turn.agent.may_use(kind.name))
    agents_files = AgentsFiles(turn, services)
    return [Guarded(tool, turn, agents_files) for tool in tools if tool.offered]


def built_in_specs(turn: TurnContext) -> tuple[ToolSpec, ...]:
    """Every built-in tool that the agent may be offered in some chat."""
    kinds = (kind for kind in BUILT_IN if turn.agent.may_use(kind.name) and not turn.talk_only)
    return tuple(ToolSpec(k.name, k.description, schema_of(cast(type, k.arguments))) for k in kinds)


class AllTools(Struct, frozen=True):
    store: Store
    servers: McpServers
    fetcher: Fetcher | None = None

    async def __call__(self, turn: TurnContext, services: TurnServices) -> list[Tool]:
        mcp_tools = [Guarded(tool, turn) for tool in await self.servers.tools(turn)]
        return [*tools_for(self.store, turn, services, self.fetcher), *mcp_tools]
