"""A run that remembers reads only what has changed, and gives a first run's result byte for byte."""

import json
import os
import shutil
import subprocess
import time

import pytest
from formats import all_writers, as_lines, claude_code
from formats.conversation import conversation
from hypothesis import given, settings
from hypothesis import strategies as st
from storing import REQUESTS, contents, write_sessions
from storing import command as command_line

import sqz_sim
from sqz_sim.analyses import replay as replaying
from sqz_sim.analyses.load import files
from sqz_sim.engine import dealing
from sqz_sim.engine.config import as_settings
from sqz_sim.report import encoded
from sqz_sim.store.memory import memory_folder
from sqz_sim.trace.selection import Selection

WRITERS = all_writers(partial=True)
SESSION_BYTES = len(claude_code.session(conversation(0, 0.05)))
ROLES = ("user", "assistant")
QUICK = ("--cache", "auto", "--prices", "recorded", "--workers", "1")


@pytest.fixture(autouse=True)
def _small_logs_count_as_large(monkeypatch):
    monkeypatch.setattr("sqz_sim.analyses.load.remembered.LARGE_BYTES", 0)
    monkeypatch.setattr(files, "BATCH_BYTES", 7 * SESSION_BYTES // 2)
    monkeypatch.setattr("sqz_sim.engine.driver.PARTITION_REQUESTS", 3 * REQUESTS)
    monkeypatch.setattr("sqz_sim.analyses.load.stamps._TICK_NS", 5_000_000)


@pytest.fixture
def logs(tmp_path):
    return write_sessions(tmp_path / "logs", range(7))


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are read."""
    names, read_unit = [], files._read_unit
    monkeypatch.setattr(files, "_read_unit", lambda unit, how: names.append(unit.paths[0].name) or read_unit(unit, how))
    return names


@pytest.fixture
def replays(monkeypatch):
    """An entry for each time that the engine runs."""
    calls, driver_for = [], replaying.driver_for
    monkeypatch.setattr(replaying, "driver_for", lambda *given, **how: calls.append(1) or driver_for(*given, **how))
    return calls


def tables(paths, remember, layers="all", **options):
    loaded = sqz_sim.load(paths, only_for=[as_settings(None, layers)], remember=remember, workers=1, **options)
    traces = [shard.handle.result().open() for shard in loaded.shards]
    return loaded, [(np_rows(trace), {trace.name(label) for label in trace.blocks["tool"]}) for trace in traces]


def np_rows(trace):
    return {name: trace.table(name).tolist() for name in sqz_sim.trace.schema.TABLES}


def outcome(paths, remember, options):
    reading, asked = options
    try:
        loaded, rows = tables(paths, remember, asked.get("layers", "all"), **reading)
        quick = {"cache": "auto", "prices": "recorded", "detail": False, "by": "input,project,day,session"}
        return rows, encoded(sqz_sim.replay(loaded, workers=1, **quick | asked), "json")
    except sqz_sim.InputError as error:
        return str(error)


def add(folder, path, number):
    writer = WRITERS[number % len(WRITERS)]
    (folder / f"{number % 10}-{writer.file_name}").write_bytes(writer.write(conversation(number, 0.05)))


def grow(folder, path, number):
    path.write_bytes(path.read_bytes() + claude_code.session(conversation(number, 0.05))[: number * 100])


def cut(folder, path, number):
    os.truncate(path, path.stat().st_size * number // 100)


def rewrite_with_the_same_size_and_time(folder, path, number):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b'_tokens":1', b'_tokens":2'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def delete(folder, path, number):
    path.unlink()


def move(folder, path, number):
    path.replace(folder / f"session-{number % 10}.jsonl")


def copy(folder, path, number):
    (folder / f"{number}-{path.name}").write_bytes(path.read_bytes())


def damage_the_cache(folder, path, number):
    for entry in sorted(memory_folder().glob("*"))[number % 3 :: 3]:
        os.truncate(entry, number)


def nothing(folder, path, number):
    pass


CHANGES = [add, grow, cut, rewrite_with_the_same_size_and_time, delete, move, copy, damage_the_cache, nothing]
OPTIONS = [
    ({}, {}),
    ({}, {"layers": "none"}),
    ({}, {"layers": "all,mask"}),
    ({}, {"cache": "short"}),
    ({}, {"select": Selection(since="2026-06-04")}),
    ({"model": "gpt-5"}, {}),
    ({"show_paths": True}, {}),
]
STEP = st.tuples(
    st.lists(st.tuples(st.sampled_from(CHANGES), st.integers(0, 99), st.integers(0, 99)), min_size=1, max_size=3),
    st.sampled_from(OPTIONS[:1] * 5 + OPTIONS),
    st.sampled_from(["folder", "folder", "files", "files in reverse"]),
)


@settings(max_examples=12)
@given(st.lists(STEP, min_size=2, max_size=3))
def test_whatever_happened_in_between_the_result_is_that_of_a_first_run(tmp_path_factory, steps):
    shutil.rmtree(memory_folder(), ignore_errors=True)
    folder = write_sessions(tmp_path_factory.mktemp("logs"), range(7))
    outcome(folder, True, OPTIONS[0])
    for changes, options, given_as in steps:
        for change, which, number in changes:
            paths = sorted(folder.iterdir()) or list(write_sessions(folder, [0]).iterdir())
            change(folder, paths[which % len(paths)], number)
        paths = folder if given_as == "folder" else sorted(folder.iterdir(), reverse=given_as != "files")
        assert outcome(paths, True, options) == outcome(paths, False, options)


def test_every_format_is_put_together_from_memory_as_it_is_read(tmp_path, monkeypatch, opened):
    monkeypatch.setattr(files, "BATCH_BYTES", 2**30)
    for number in range(len(WRITERS)):
        add(tmp_path, None, number)
    tables(tmp_path, True)
    write_sessions(tmp_path, [100]).joinpath("session-100.jsonl").rename(tmp_path / "5-new.jsonl")
    opened.clear()
    again = outcome(tmp_path, True, OPTIONS[0])
    assert opened == ["5-new.jsonl"]
    assert again == outcome(tmp_path, False, OPTIONS[0])


@pytest.mark.parametrize("options", OPTIONS[1:])
def test_other_options_get_their_own_answer(logs, options):
    (logs / "chat.json").write_text(json.dumps([{"role": role, "content": "Hi"} for role in ROLES]))
    usual = outcome(logs, True, OPTIONS[0])
    assert usual != outcome(logs, True, options) == outcome(logs, False, options)


def test_a_second_run_reads_and_replays_nothing_and_writes_the_same(command, logs, tmp_path, opened, replays):
    def documents(*options):
        done = command("replay", logs, *QUICK, "--json", "r.json", "--markdown", "r.md", *options)
        return done, [(tmp_path / name).read_bytes() for name in ("r.json", "r.md", "squeezy-report.html")]

    first = documents()
    assert (documents(), len(opened), len(replays)) == (first, 7, 1)
    kept = contents(memory_folder())
    assert (documents("--reread"), len(opened), len(replays)) == (first, 14, 2)
    assert contents(memory_folder()) == kept


def test_only_new_and_changed_files_are_read_and_what_they_outdate_goes(logs, opened):
    tables(logs, True)
    opened.clear()
    grow(logs, logs / "session-4.jsonl", 1)
    write_sessions(logs, [9])
    loaded, _ = tables(logs, True)
    assert opened == ["session-4.jsonl", "session-9.jsonl"]
    tables(logs, True)
    assert len(opened) == 2
    assert len(contents(memory_folder())) == len(loaded.shards) + len(["catalogue"])


@pytest.fixture
def replayed_again(command, logs, tmp_path, monkeypatch):
    """Runs the command, checks its documents against a first run's, and gives the number of threads it replayed."""

    def documents(*options):
        threads.clear()
        assert command("replay", logs, *QUICK, "--json", "r.json", *options).code == 0
        return [(tmp_path / name).read_bytes() for name in ("r.json", "squeezy-report.html")]

    def counted(partition, *rest):
        threads.update(partition.trace.threads["path"].tolist())
        return replay_partition(partition, *rest)

    def run(*options):
        again, count = documents(*options), len(threads)
        assert again == documents(*options, "--reread")
        return count

    threads, replay_partition = set(), dealing.replay_partition
    monkeypatch.setattr(dealing, "replay_partition", counted)
    return run


def test_only_the_threads_that_a_change_bears_on_are_replayed(logs, replayed_again):
    whole = (latest := logs / "session-6.jsonl").read_bytes()
    cut(logs, latest, 40)
    assert replayed_again() == 7
    latest.write_bytes(whole[: len(whole) * 7 // 10])
    assert replayed_again() == 1
    latest.write_bytes(whole)
    # It comes first, so every other thread has a new number. It is replayed as it was too, under its old name.
    latest.rename(logs / "first.jsonl")
    assert replayed_again() == 2


def test_a_thread_that_becomes_one_of_the_dearest_is_drawn(logs, replayed_again):
    write_sessions(logs, range(7, 10))
    (latest := logs / "latest.jsonl").write_bytes(claude_code.session(conversation(10, 0.5)))
    replayed_again()
    latest.write_bytes(claude_code.session(conversation(10, 0.02)))
    assert replayed_again() == 11


def test_what_a_layer_said_only_of_a_thread_that_is_gone_goes_with_it(logs, replayed_again):
    (chat := logs / "chat.json").write_text(json.dumps([{"role": role, "content": "Hi"} for role in ROLES]))
    same_model = "--model", sqz_sim.load(logs / "session-0.jsonl").requests["model"][0]
    replayed_again(*same_model)
    chat.unlink()
    write_sessions(logs, [7])
    assert replayed_again(*same_model) == 9


def test_a_thread_is_replayed_again_when_another_file_changes_what_it_costs(logs):
    """The first session pauses, which `auto` learns from, and another file now bills the third's requests."""
    outcome(logs, True, OPTIONS[0])
    for change, name in (delete, "session-0.jsonl"), (copy, "session-2.jsonl"):
        change(logs, logs / name, 0)
        assert outcome(logs, True, OPTIONS[0]) == outcome(logs, False, OPTIONS[0])


def test_a_store_beside_the_logs_may_change_too(logs, tmp_path):
    for number in (20, 21):
        sqz_sim.ingest(write_sessions(tmp_path / "others", [number]), store=tmp_path / "store", workers=1)
        paths = [logs, tmp_path / "store"]
        assert outcome(paths, True, OPTIONS[0]) == outcome(paths, False, OPTIONS[0])


def test_a_file_that_was_unreadable_is_tried_again(logs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sqz_sim.readers.limits.MAX_SKIPPED_LINES", 0)
        grow(logs, logs / "session-4.jsonl", 1)
        assert b"unreadable lines" in outcome(logs, True, OPTIONS[0])[1]
    assert outcome(logs, True, OPTIONS[0]) == outcome(logs, False, OPTIONS[0])


def test_a_codex_fork_is_read_again_when_its_parent_appears(tmp_path):
    def save(thread, first, **meta):
        says = [{"type": "message", "role": role, "content": [{"type": "input_text", "text": "Hi"}]} for role in ROLES]
        entries = [("session_meta", {"id": thread, **meta}), *(("response_item", each) for each in says)]
        lines = [{"ordinal": n, "type": kind, "payload": payload} for n, (kind, payload) in enumerate(entries, first)]
        (tmp_path / f"rollout-{thread}.jsonl").write_bytes(as_lines(lines))

    parent, own = (f"019e000{digit}-0000-7000-8000-000000000000" for digit in "12")
    save(own, 3, history_base={"thread_id": parent, "end_ordinal_exclusive": 3})
    fork = tmp_path / f"rollout-{own}.jsonl"
    alone = tables(fork, True)[1]
    save(parent, 0)
    assert alone != tables(fork, True)[1] == tables(fork, False)[1]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs tzset")
def test_another_time_zone_gets_its_own_days(logs, monkeypatch):
    days = []
    for zone in ("AAA+12", "AAA-14"):
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            days.append(outcome(logs, True, OPTIONS[0]))
    time.tzset()
    assert days[0] != days[1]


def test_what_rests_on_a_file_of_the_users_is_worked_out_each_time(command, logs, tmp_path):
    def usd(rate, most_bytes):
        (tmp_path / "mine.toml").write_text(f'name = "mine"\n[rates]\ninput = {rate}\noutput = 1\n')
        (tmp_path / "limit.txt").write_text(str(most_bytes))
        (tmp_path / "mine.py").write_text(
            "from pathlib import Path\nfrom sqz_sim.layers.output_cap import OutputCap\n"
            "import dataclasses\n@dataclasses.dataclass(eq=False)\nclass Mine(OutputCap):\n    name = 'mine'\n"
            "    def __post_init__(self):\n        self.max_bytes = int(Path('limit.txt').read_text())\n"
        )
        asked = (["--prices", "mine.toml"], ["--layers", "mine.py:Mine"])
        runs = [command("replay", logs, *QUICK, "--no-html", "--json", "-", *options) for options in asked]
        assert [run.err for run in runs] == ["", ""]
        return [json.loads(run.out)["scenarios"][-1]["usd"] for run in runs]

    assert all(before != after for before, after in zip(usd(1, 10**6), usd(2, 100), strict=True))


def test_no_text_or_name_is_kept_and_show_paths_keeps_nothing(command, logs):
    assert command("replay", logs, *QUICK, "--show-paths").code == 0
    assert not memory_folder().exists()
    named = sqz_sim.load(logs, show_paths=True).trace()
    columns = (named.files["path"], named.threads["project"], named.requests["branch"], named.blocks["file"])
    secrets = {named.name(label) for column in columns for label in column.tolist()} - {"", "main"}
    assert len(secrets) > 8
    assert command("replay", logs, *QUICK).code == 0
    kept = b"".join(contents(memory_folder()).values())
    assert conversation(0).session.encode() in kept
    assert [secret for secret in {*secrets, logs.parent.name, "session-0"} if secret.encode() in kept] == []


def test_nothing_is_kept_of_small_logs_or_unless_python_asks(command, logs, monkeypatch):
    sqz_sim.replay(logs, cache="auto", detail=False, workers=1)
    monkeypatch.setattr("sqz_sim.analyses.load.remembered.LARGE_BYTES", 8 * SESSION_BYTES)
    assert command("replay", logs, *QUICK).code == 0
    assert not memory_folder().exists()


def test_the_cache_folder_is_not_taken_for_logs(home):
    write_sessions(home / "logs", range(2))
    first = outcome(home, False, OPTIONS[0])
    assert [outcome(home, remember, OPTIONS[0]) for remember in (True, True, False)] == [first] * 3


def test_a_cache_that_cannot_be_written_changes_nothing(logs, home):
    (home / ".cache").touch()
    assert outcome(logs, True, OPTIONS[0]) == outcome(logs, False, OPTIONS[0])


def test_two_runs_at_once_agree_with_a_third(logs):
    with (logs / "session-3.jsonl").open("ab") as file:
        file.write(b'{"type":"progress","data":"%b"}\n' % (b"x" * 17 * 2**20))
    line = command_line("replay", logs, *QUICK[:4], "--no-html", "--json", "-")
    both = [subprocess.Popen(line, stdout=subprocess.PIPE) for _ in range(2)]
    printed = {run.communicate(timeout=120)[0] for run in both}
    assert contents(memory_folder())
    assert printed == {subprocess.check_output(line, timeout=120)}
