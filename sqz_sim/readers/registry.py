"""The known formats, and what the module of each provides as its `READER`."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from sqz_sim.readers.source import SHORT_HEAD_BYTES, Source
from sqz_sim.trace.builder.conversation import Step, Total
from sqz_sim.trace.schema import Recorder

# Tried in this order, and imported only when tried.
MODULES = [
    "sqz_sim.readers.atif",
    "sqz_sim.readers.codex",
    "sqz_sim.readers.qwen_code",
    "sqz_sim.readers.claude_code",
    "sqz_sim.readers.squeezy",
    "sqz_sim.readers.pi",
    "sqz_sim.readers.opencode_run",
    "sqz_sim.readers.opencode",
    "sqz_sim.readers.gemini_cli",
    "sqz_sim.readers.copilot_cli",
    "sqz_sim.readers.codex_exec",
    "sqz_sim.readers.litellm_spend",
    "sqz_sim.readers.mini_swe_agent",
    "sqz_sim.readers.otel",
    "sqz_sim.readers.api_log",
    "sqz_sim.readers.messages",
]


class Joiner(Protocol):
    """Makes conversations of the calls in several files."""

    def add(self, source: Source) -> None: ...

    def steps(self) -> Iterable[Step]: ...


@dataclass(frozen=True, kw_only=True)
class Reader:
    name: str
    """The format, as reports show it."""
    recognises: Callable[[bytes], bool]
    """Whether a file's first bytes are this format."""
    read: Callable[[Source], Iterable[Step | Total]]
    """The file's requests, each after its parent, and the totals that it states."""
    is_general: bool = False
    """Other formats are special cases of it, so it waits until they have seen more than a file's first lines."""
    hint: str = ""
    """Which file to give for a replay, said where a session of this format has only totals."""
    recorder: Recorder = Recorder.AGENT
    """Who writes it, which tells whether another format may hold the same calls."""
    usual_folders: Callable[[], list[Path]] = list
    """Where the agent keeps its logs."""
    subagent_folders: Callable[[Source], list[Path]] = lambda _: []
    """Folders of further logs, which are read too when this file is named."""
    companions: Callable[[Path], list[tuple[Path, str]]] = lambda _: []
    """The other files that reading this one may open, each as a folder and a glob. Asked of any file, so be quick."""
    is_companion: Callable[[Path], bool] = lambda _: False
    """Whether a file that is no log is a part of one, which no output may overwrite."""
    is_fragment: Callable[[Source], bool] = lambda _: False
    """Whether a file may hold a part of a conversation that goes on in the files beside it. Asked of any file."""
    joiner: Callable[[], Joiner] | None = None
    """Reads such files together."""


def observers_reader(name: str, recognises: Callable[[bytes], bool], joiner: Callable[[], Joiner]) -> Reader:
    """For a format in which a proxy or tracer writes calls, and any file may hold a part of a conversation."""

    def read(source: Source) -> Iterable[Step]:
        log = joiner()
        log.add(source)
        return log.steps()

    def is_fragment(source: Source) -> bool:
        return recognises(source.head(SHORT_HEAD_BYTES))

    return Reader(
        name=name, recognises=recognises, read=read, recorder=Recorder.OBSERVER, is_fragment=is_fragment, joiner=joiner
    )


def readers() -> Iterator[Reader]:
    return map(_reader, MODULES)


@cache
def _reader(module: str) -> Reader:
    reader: Reader = importlib.import_module(module).READER
    return reader


def recorder_of(name: str) -> Recorder:
    return next((reader.recorder for reader in readers() if reader.name == name), Recorder.AGENT)


def known_formats() -> str:
    return ", ".join(reader.name for reader in readers())
