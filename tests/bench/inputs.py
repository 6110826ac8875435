"""The inputs that the benchmark makes for itself."""

import random
import shutil
import sys
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(TESTS), str(TESTS / "support")]

from formats import all_writers, as_lines, claude_code  # noqa: E402
from formats.conversation import CACHE_STEP_TOKENS, conversation  # noqa: E402

SMALL_BYTES = 3_000_000
SAMPLE_BYTES = 125_000_000
READER_BYTES = 10_000_000
THREAD_REQUESTS = 20_000
TRANSFORM = """def tidy(text, call):\n    return text.rstrip()\n"""


def size_of(path):
    return sum(file.stat().st_size for file in ([path] if path.is_file() else path.rglob("*")) if file.is_file())


def transcripts_in(folder):
    return sorted(folder.rglob("*.jsonl"))


def layer_names():
    from sqz_sim.layers.registry import LAYERS

    return list(LAYERS)


def small_transcript(logs, target):
    """A copy of the log nearest to 3 MB, away from its subagents."""
    shutil.copy(min(transcripts_in(logs), key=lambda path: abs(size_of(path) - SMALL_BYTES)), target)


def sample(logs, target):
    """About 125 MB of the logs, from all over them."""
    paths = transcripts_in(logs)
    target.mkdir()
    for number, path in enumerate(random.Random(0).sample(paths, len(paths))):
        if size_of(target) < SAMPLE_BYTES:
            shutil.copy(path, target / f"{number}.jsonl")


def grow(logs, newest):
    """Adds a turn to 1% of the files: those with the latest last line, or any."""
    paths = transcripts_in(logs)
    order = sorted(paths, key=_last_time, reverse=True) if newest else random.sample(paths, len(paths))
    for path in order[: max(1, round(len(paths) / 100))]:
        usage = {"input_tokens": 30_000, "output_tokens": 20}
        reply = {"id": f"msg_{uuid.uuid4().hex}", "model": "claude-sonnet-4-5", "content": "Done.", "usage": usage}
        shared = {"sessionId": path.stem, "timestamp": datetime.now(UTC).isoformat()}
        turn = {"user": {"content": "Go on."}, "assistant": reply}
        lines = [{"type": role, "uuid": str(uuid.uuid4()), "message": said, **shared} for role, said in turn.items()]
        with path.open("ab") as file:
            file.write(b"\n" + as_lines(lines))


def _last_time(path):
    with path.open("rb") as file:
        file.seek(max(0, size_of(path) - 2**16))
        return file.read().rpartition(b'"timestamp":"')[2][:19]


def every_format(folder):
    """A folder of made-up sessions for each reader."""
    for reader, writer in {writer.reader: writer for writer in reversed(all_writers())}.items():
        (folder / reader).mkdir(parents=True)
        for number in range(READER_BYTES // len(writer.write(conversation()))):
            (folder / reader / f"{number}-{writer.file_name}").write_bytes(writer.write(conversation(number)))


def tenfold(logs, target):
    """Each copy of a Claude Code log gets ids of its own, so that its requests are billed."""
    for path in transcripts_in(logs):
        data = path.read_bytes()
        for copy in range(10):
            file = target / str(copy) / path.relative_to(logs)
            file.parent.mkdir(parents=True, exist_ok=True)
            renamed = data
            for start in (b'"id":"msg_', b'"sessionId":"', b'"agentId":"'):
                renamed = renamed.replace(start, b"%b%d" % (start, copy))
            file.write_bytes(renamed)


def one_file(logs, target):
    with target.open("wb") as file:
        for path in transcripts_in(logs):
            file.write(path.read_bytes() + b"\n")


def one_thread(target):
    """The made-up session over and over, in one context that is never compacted."""
    requests = tuple(islice(_endless(), THREAD_REQUESTS))
    target.write_bytes(claude_code.session(replace(conversation(), requests=requests)))


def _endless():
    carried = 0
    for number in count():
        requests = conversation(number, scale=0.05).requests
        # Each session starts a day after the one before; here it follows within the same few hours.
        earlier = timedelta(hours=21) * number
        for request in requests:
            yield replace(
                request,
                prompt_tokens=request.prompt_tokens + carried,
                cached_tokens=request.cached_tokens
                and request.cached_tokens + carried // CACHE_STEP_TOKENS * CACHE_STEP_TOKENS,
                **{name: getattr(request, name) - earlier for name in ("started", "answered", "finished")},
            )
        carried += requests[-1].prompt_tokens - requests[0].prompt_tokens + 20
