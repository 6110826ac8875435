import json

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up import Chat, text

from sqz_sim.analyses.diff import diff
from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.report import render

VERSION_1 = ROOT / "fixtures" / "results" / "version-1.json"


def contract(requests=100, prompt=1_000_000, input_usd=8.0, usd=10.0, **extra):
    """Only the keys that every version 1 result has."""
    bill = {
        "requests": requests,
        "input_tokens": 0,
        "cache_read_tokens": prompt,
        "cache_write_short_tokens": 0,
        "cache_write_long_tokens": 0,
        "output_tokens": 1000,
        "input_usd": input_usd,
        "usd": usd,
    }
    scenarios = [{"cache": "auto", "layers": ["receipts"], "prices": "recorded", **bill}]
    return {
        "schema_version": 1,
        "recorded": bill,
        "skipped_lines": 0,
        "unpriced_models": [],
        "scenarios": scenarios,
    } | extra


def save(folder, base, head):
    for name, document in (("base.json", base), ("head.json", head)):
        (folder / name).write_text(json.dumps(document))
    return folder / "base.json", folder / "head.json"


def version_1(**changes):
    return json.loads(VERSION_1.read_text()) | changes


DEARER = contract(requests=150, prompt=2_000_000, input_usd=20.0, usd=22.0)


def test_the_change_is_split_as_on_paper(tmp_path):
    found = diff(*save(tmp_path, contract(), DEARER))
    assert (found.change.usd, found.change.share) == (12, 1.2)
    # 50 more requests at base's $0.10.
    assert (found.parts.more_work_usd, found.parts.dearer_work_usd) == (5, 7)
    # 150 of base's prompts are 1.5M tokens: 0.5M more at $8. Then 2M at $10 for $8. Output is $2 for 150 x $0.02.
    dearer = found.parts.dearer
    assert (dearer.prompt_size_usd, dearer.prompt_rate_usd, dearer.output_usd) == (4, 4, -1)


def test_each_changed_session_has_its_cause(tmp_path):
    for side, turns in (("base", {"same": 1, "grew": 1, "gone": 1}), ("head", {"same": 1, "grew": 4, "new": 2})):
        for session, count in turns.items():
            Chat(opening=10, session=session).turns(count).save(tmp_path / side)
        Chat(opening=10_000 if side == "base" else 20_000, session="larger").turns(1).save(tmp_path / side)
    found = diff(replay(tmp_path / "base"), replay(tmp_path / "head"))
    assert {each.session: each.cause for each in found.changed_sessions} == {
        "larger": "dearer requests",
        "grew": "more requests",
        "new": "only in `after`",
        "gone": "only in `before`",
    }
    assert sum(each.change.usd for each in found.changed_sessions) == pytest.approx(found.change.usd)
    assert "| `larger` | dearer requests |" in render(found, "markdown")


def test_twice_the_same_work_is_only_more_work(tmp_path):
    for session in ("one", "two"):
        Chat(opening=9_900, session=session).ask(text(100)).reply().save(tmp_path)
    found = diff(replay(tmp_path / "one.jsonl"), replay(tmp_path))
    assert found.parts.more_work_usd == pytest.approx((10_000 * 3.75 + 100 * 15) / 1e6)
    assert (found.parts.dearer_work_usd, found.warnings) == (0, [])
    assert {row.change.share for row in found.scenarios} == {1}


def test_lost_cache_hits_are_only_dearer_work(tmp_path):
    def result(cached):
        return replay(Chat(opening=9_900).ask(text(100)).reply().ask(text(99)).reply(cached=cached).save(tmp_path))

    parts = diff(result(10_000), result(0)).parts
    assert parts.dearer.prompt_rate_usd == parts.dearer_work_usd == pytest.approx(10_000 * (3.75 - 0.3) / 1e6)
    assert parts.more_work_usd == parts.dearer.prompt_size_usd == parts.dearer.output_usd == 0


BILLS = st.builds(
    lambda requests, prompt, input_usd, output_usd: contract(requests, prompt, input_usd, input_usd + output_usd),
    *(st.integers(1, 10**4), st.integers(10**4, 10**8), st.floats(0, 1e3), st.floats(0, 1e3)),
)


@given(base=BILLS, head=BILLS)
def test_the_parts_add_up(tmp_path, base, head):
    found = diff(*save(tmp_path, base, head))
    parts, dearer = found.parts, found.parts.dearer
    assert parts.more_work_usd + parts.dearer_work_usd == pytest.approx(found.change.usd, abs=1e-6)
    total = dearer.prompt_size_usd + dearer.prompt_rate_usd + dearer.output_usd
    assert total == pytest.approx(parts.dearer_work_usd, abs=1e-6)


def test_a_result_saved_by_version_1_still_opens(tmp_path):
    """The fixture stands for users' saved files. If this fails, fix the reader and leave the fixture alone."""
    base, _ = save(tmp_path, contract(requests=1, input_usd=0.01, usd=0.01), {})
    found = diff(base, VERSION_1)
    # 10,200 tokens written at $3.75, 20,100 read at $0.30 and 300 of output at $15.
    assert (found.head.requests, found.head.cache_read_tokens, found.head.usd) == (3, 20_100, 0.04878)
    assert found.head.price_tables == ["recorded"]
    assert diff(VERSION_1, VERSION_1).warnings == []


def test_a_result_saved_by_release_0_2_0_still_opens_beside_the_first():
    found = diff(VERSION_1, VERSION_1.with_name("version-1-from-0.2.0.json"))
    # 12,100 tokens written at $3.75, 21,050 read at $0.30 and 300 of output at $15.
    assert (found.head.requests, found.head.cache_read_tokens, found.head.usd) == (3, 21_050, 0.05619)
    assert found.comparable and found.change.usd == pytest.approx(0.05619 - 0.04878)


def test_a_result_saved_on_windows_opens(tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(version_1(), indent=2), "utf-8-sig", newline="\r\n")
    (tmp_path / "saved.json").rename(tmp_path / VERSION_1.name)
    assert diff(tmp_path / VERSION_1.name, VERSION_1) == diff(VERSION_1, VERSION_1)


def test_other_settings_are_listed(tmp_path):
    head = version_1()
    head["settings"]["layers"]["step-cap"]["cap_bytes"] = 20_000
    found = diff(*save(tmp_path, version_1(), head))
    assert [(each.name, each.base, each.head) for each in found.changed_settings] == [
        ("layers.step-cap.cap_bytes", 50_000, 20_000)
    ]
    assert [warning.split(".")[0] for warning in found.warnings] == ["Settings differ"]


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (version_1(), version_1(price_date="2030-01-01")),
        (version_1(), version_1(price_source="another list")),
        (contract(), contract(usd=11.0)),
        (contract(), contract(scenarios=[contract()["scenarios"][0] | {"prices": "gpt-5"}])),
    ],
)
def test_other_prices_are_warned_of(tmp_path, base, head):
    assert "Prices differ" in render(diff(*save(tmp_path, base, head)), "markdown")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"schema_version": 2, "recorded": "reshaped"}', "schema_version 2 is newer .* Upgrade"),
        ("", "not a saved result"),
        ("[]", "not a saved result"),
        ('{"type": "user"}\n{"type": "assistant"}\n', "not a saved result"),
        (json.dumps(contract())[:-9], "not a saved result"),
        (json.dumps(contract(usd=float("nan"))), "not a saved result"),
        (json.dumps(contract(usd="10")), r"recorded\.usd"),
        (json.dumps(contract(usd=-1)), "`usd` is out of range"),
        (render(diff(VERSION_1, VERSION_1), "json"), "not a saved result"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_result_is_refused(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        diff(VERSION_1, tmp_path / "bad.json")


@pytest.mark.parametrize(("limit", "code"), [("5%", 0), ("4.9%", 1), ("$0.055", 0), ("$0.05", 1)])
def test_fail_over_lets_exactly_the_limit_through(command, tmp_path, limit, code):
    files = save(tmp_path, contract(input_usd=1.0, usd=1.1), contract(input_usd=1.0, usd=1.155))
    assert command("diff", *files, "--fail-over", limit, "--markdown", "out.md").code == code
    assert ("Within the limit", "Over the limit")[code] in (tmp_path / "out.md").read_text()


def test_any_rise_from_nothing_is_over_a_share(tmp_path):
    found = diff(*save(tmp_path, contract(0, 0, 0, 0), contract()), fail_over="500%")
    assert (found.change.share, found.parts, found.fail_over.outcome) == (None, None, "over")
    assert "$10.00 more than `base.json`" in render(found, "markdown")


@pytest.mark.parametrize(
    "head",
    [
        contract(input_usd=None, usd=None, unpriced_models=["new"]),
        contract(input_usd=1.0, usd=2.0, unpriced_models=["new"], inputs={"unpriced_requests": 1}),
    ],
)
def test_a_move_to_an_unpriced_model_does_not_pass(command, tmp_path, head):
    ran = command("diff", *save(tmp_path, contract(), head), "--fail-over", "5%")
    assert ran.code == 2
    assert "cannot be checked" in ran.err
    assert "No price for new" in ran.out


def test_unpriced_requests_are_not_counted_as_free_work(tmp_path):
    base = contract(requests=150, unpriced_models=["new"], inputs={"unpriced_requests": 50})
    head = contract(requests=300, input_usd=16.0, usd=20.0, unpriced_models=["new"], inputs={"unpriced_requests": 100})
    parts = diff(*save(tmp_path, base, head)).parts
    assert (parts.more_work_usd, parts.dearer_work_usd, parts.dearer) == (10, 0, None)


GAPS = {
    "requests with no price": {"unpriced_models": ["new"], "inputs": {"unpriced_requests": 50}},
    "replies whose true length is missing": {"inputs": {"placeholder_outputs": 100}},
    "requests sized from their bytes": {"inputs": {"estimated_requests": 1}},
    "calls that logged no usage": {"inputs": {"unlogged_calls": 3}},
    "skipped lines": {"skipped_lines": 1},
    "missing subagent logs": {"inputs": {"missing_subagents": 1, "files": {"pi": 20}}},
    "unreadable files": {"inputs": {"unreadable_files": 1}},
    "leave some usage out": {"at_least": True},
}


@pytest.mark.parametrize("kind", GAPS)
@pytest.mark.parametrize("order", [1, -1])
def test_a_gap_on_one_side_is_not_blamed_on_the_work(command, tmp_path, kind, order):
    files = save(tmp_path, *(contract(), contract(usd=8.1, **GAPS[kind]))[::order])
    found = diff(*files)
    assert (found.comparable, found.parts) == (False, None)
    assert kind in found.incomparable_reasons[0]
    ran = command("diff", *files, "--fail-over", "5%")
    assert (ran.code, kind in ran.err) == (2, True)


@pytest.mark.parametrize("kind", list(GAPS)[1:])
def test_the_same_gap_on_both_sides_is_like_with_like(tmp_path, kind):
    found = diff(*save(tmp_path, contract(**GAPS[kind]), contract(usd=11.0, **GAPS[kind])), fail_over="5%")
    assert (found.comparable, found.parts.dearer_work_usd, found.fail_over.outcome) == (True, 1, "over")


def test_the_prompts_are_still_compared_where_only_outputs_are_missing(tmp_path):
    base = contract(input_usd=7.0, usd=7.1, **GAPS["replies whose true length is missing"])
    assert diff(*save(tmp_path, base, contract())).prompt_change.usd == 1


@pytest.mark.parametrize(("usd", "outcome"), [(10.4, "within"), (10.49, "incomparable"), (10.6, "over")])
def test_a_slight_gap_counts_only_where_it_could_decide(tmp_path, usd, outcome):
    # Two lines in 1,000 requests stand for $0.02 of $10.
    files = save(tmp_path, contract(1000), contract(1000, usd=usd, skipped_lines=2))
    assert (diff(*files).comparable, diff(*files, fail_over="5%").fail_over.outcome) == (True, outcome)


def test_every_form_gives_the_same_figures_and_names_the_files_without_their_folder(tmp_path):
    files = save(tmp_path, contract(), DEARER)
    for form in ("terminal", "markdown", "html"):
        document = render(diff(*files), form)
        assert document == render(diff(*files), form)
        assert "base.json" in document and tmp_path.name not in document
        for figure in ("$10.00", "$22.00", "+$12.00", "120.0%", "+$5.00", "+$7.00", "+$4.00", "-$1.00"):
            assert figure in document, (form, figure)


def test_hostile_names_stay_text_and_markdown_stays_short(tmp_path):
    hostile = "<img src=x>`|\x1b[2J @all " + "\N{TEAPOT}" * 99
    base = version_1(settings={f"{number}{hostile}": hostile for number in range(99)}, price_source=hostile)
    found = diff(*save(tmp_path, base, version_1(unpriced_models=[hostile] * 99)), fail_over="5%")
    assert "<img" not in render(found, "html") + render(found, "markdown")
    assert "\x1b" not in render(found, "terminal")
    assert len(render(found, "markdown")) < 8000


def test_no_input_is_overwritten(command, tmp_path):
    base, head = save(tmp_path, contract(), DEARER)
    assert command("diff", base, head, "--json", "head.json").code == 2
    assert json.loads(head.read_text()) == DEARER
