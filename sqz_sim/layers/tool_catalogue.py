"""Tool definitions for logs that do not hold them: measured from captures of the agent, or from the user's file."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from sqz_sim.core.datafiles import read_text
from sqz_sim.core.errors import InputError
from sqz_sim.readers.agents import agent_named
from sqz_sim.trace.definitions import definition, definition_of

# A roster line cuts a skill's description to this many characters.
_ROSTER_CHARACTERS = 180


class Offered(NamedTuple):
    """A tool or a skill, with the bytes of its definition and of its menu line."""

    name: str
    size: int
    menu_size: int
    is_skill: bool = False


class _Skill(Struct):
    name: str
    content: str
    description: str = ""


class _ToolsFile(Struct):
    tools: list[dict[str, Any]] = []
    skills: list[_Skill] = []


@lru_cache(maxsize=1024)
def captured(agent: str, version: str) -> tuple[Offered, ...]:
    return tuple(Offered(name, *sizes) for name, sizes in agent_named(agent).captured_tools(version).items())


@lru_cache(maxsize=1024)
def ever_captured(agent: str, version: str) -> dict[str, Offered]:
    """Each tool of any version of the agent: as this version has it, or else as it first was."""
    versions = [version, *(capture.version for capture in agent_named(agent).captures)]
    return {entry.name: entry for each in reversed(versions) for entry in captured(agent, each)}


def read_tools_file(path: Path) -> tuple[Offered, ...]:
    """A JSON list of definitions as any of the APIs takes them, or an object with `tools` and `skills`."""
    fix = 'Give a JSON list of tool definitions, or an object with a "tools" list.'
    try:
        found = msgspec.json.decode(read_text(path), type=_ToolsFile | list[dict[str, Any]])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except (msgspec.DecodeError, RecursionError):
        raise InputError(f"{path}: not a JSON file of tools. {fix}") from None
    listed = _ToolsFile(found) if isinstance(found, list) else found
    entries = [Offered(each.name, each.size, each.menu_size) for each in map(definition_of, listed.tools)]
    for skill in listed.skills:
        sized = definition(skill.name, skill.description[:_ROSTER_CHARACTERS], skill)
        entries.append(Offered(sized.name, sized.size, sized.menu_size, is_skill=True))
    if not entries or not all(entry.name for entry in entries):
        raise InputError(f"{path}: it lists no tools, or one has no name. {fix}")
    return tuple(entries)
