"""Frames add up to the report and keep their types, and charts stand alone."""

import shutil

import polars as pl
import pytest
from conftest import ROOT
from headless import HAIKU, SONNET, init, reply, save
from headless import result as result_line
from made_up import Chat
from plotly.graph_objects import Figure

import sqz_sim as sqz
from sqz_sim.trace.schema import TABLES

FIXTURES = ROOT / "fixtures"
COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens", "output_tokens")
OF_RESULT = [name for name in sqz.frames.__all__ if name not in ("table", "points")]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Every format that shows requests and their models, a second copy of one log, and a model with no price."""
    folder = tmp_path_factory.mktemp("logs")
    shutil.copy(FIXTURES / "transcript.jsonl", folder)
    Chat(model="no-such-model").turns(3).save(folder)
    formats = [
        path for path in (FIXTURES / "formats").glob("*.json*") if path.stem not in ("codex-exec", "opencode-run")
    ]
    return sqz.load([FIXTURES / "transcript.jsonl", *sorted(formats), folder])


@pytest.fixture(scope="module")
def result(logs):
    return sqz.replay(logs, by="project")


@pytest.fixture
def unpriced(tmp_path):
    return sqz.load(Chat(model="no-such-model", window=None).turns(1).save(tmp_path))


@pytest.mark.parametrize("select", [None, sqz.Selection(since="2026-03-03T10:00Z")])
def test_the_transcripts_add_up_to_the_report(logs, select):
    result = sqz.replay(logs, select=select, by="project")
    requests, blocks, threads = (logs.frame(name, select) for name in ("requests", "blocks", "threads"))
    billed = requests.filter("billed").join(threads, on="thread")
    assert requests["copy"].sum() == result.inputs.copied_requests == 79
    assert billed.select(COUNTS).sum().row(0) == tuple(getattr(result.recorded, name) for name in COUNTS)
    assert requests["usd"].sum() == pytest.approx(result.recorded.usd, abs=1e-9)
    assert billed["usd"].null_count() == result.inputs.unpriced_requests == 3
    assert dict(billed.group_by("thread_id").len().rows()) == {each.id: each.requests for each in result.threads}
    by_project = billed.group_by(pl.col("project").fill_null("unknown")).len()
    assert dict(by_project.rows()) == dict(sqz.frames.groups(result)["name", "recorded_requests"].rows())
    by_kind = blocks.filter(pl.col("sent_tokens") > 0).group_by("kind").agg(pl.col("sent_tokens").sum())
    assert dict(by_kind.rows()) == dict(sqz.frames.tokens(result)["kind", "tokens"].rows())


@pytest.mark.parametrize("select", [None, sqz.Selection(session="run")])
def test_they_add_up_with_what_no_request_explains(select, tmp_path):
    stated = result_line({SONNET: (0, 0, 21_000, 900), HAIKU: (400, 0, 0, 20)}, webSearchRequests=1)
    save(tmp_path / "run.jsonl", init(), reply("a", (0, 0, 20_000, 1)), stated)
    logs = sqz.load([tmp_path, *(FIXTURES / "formats").glob("*.json*")], model=SONNET)
    requests, recorded = logs.frame("requests", select).filter("billed"), sqz.replay(logs, select=select).recorded
    assert requests.select(COUNTS).sum().row(0) == tuple(getattr(recorded, name) for name in COUNTS)
    assert requests["usd"].sum() == pytest.approx(recorded.usd, abs=1e-9)
    assert requests["request"].count() == len(requests.filter(~pl.col("unitemised"))) == recorded.requests


def test_a_requests_cost_and_pause(tmp_path):
    chat = Chat().turns(1, tokens=100).pause(600).turns(1)
    chat.subagent("helper").turns(1)
    logs = sqz.load(chat.save(tmp_path))
    requests = logs.requests.join(logs.threads, on="thread").sort("kind", "request")
    assert requests["pause_s"].to_list() == [0, 600, 0]
    assert requests["usd"][0] == pytest.approx((10_100 * 3.75 + 100 * 15) / 1e6)


def test_a_sum_of_tokens_may_pass_32_bits(tmp_path):
    logs = sqz.load(Chat(opening=1_000_000, window=None).turns(2200, tokens=1).save(tmp_path))
    assert logs.requests["input_tokens"].sum() == sqz.replay(logs, cache="off").recorded.input_tokens > 2**31


@pytest.mark.parametrize("show_paths", [False, True])
def test_paths_are_shown_only_when_asked_for(tmp_path, show_paths):
    logs = sqz.load(
        Chat(project="/secret-project", branch="secret-branch").turns(1).save(tmp_path), show_paths=show_paths
    )
    shown = "".join(logs.frame(name).write_csv() for name in TABLES)
    assert [word in shown for word in ("secret-project", "secret-branch", tmp_path.name)] == [show_paths] * 3


def test_the_results_frames_hold_its_figures(result):
    bills = sqz.frames.scenarios(result).filter(prices="recorded", cache="auto")
    usd = dict(bills["layers", "usd"].rows())
    savings = sqz.frames.savings(result).filter(prices="recorded", cache="auto")
    saved = {(layer, scope): net for layer, scope, net in savings["layer", "scope", "net_usd"].rows()}
    assert len(usd) == 2 + 2 * 5
    assert usd["all"] == result.scenario("auto", result.layers).usd
    assert saved["all", "together"] == pytest.approx(usd["none"] - usd["all"])
    assert saved["step-cap", "alone"] == pytest.approx(usd["none"] - usd["step-cap"])
    assert saved["step-cap", "left out"] == pytest.approx(usd["all but step-cap"] - usd["all"])
    assert [scope for layer, scope in saved if layer == "stable-prefix"] == ["cache effect"]

    threads = sqz.frames.threads(result, "long")
    assert threads["with_layers_usd"].sum() == pytest.approx(result.scenario("long", result.layers).usd)
    assert threads["without_layers_usd"].sum() == pytest.approx(result.scenario("long").usd)
    assert sqz.frames.causes(result).filter(cache="recorded")["usd"].sum() == pytest.approx(result.recorded.usd)
    assert sqz.frames.tokens(result)["share"].sum() == pytest.approx(1)
    dearest = sqz.frames.misses(result).row(0, named=True)
    assert (dearest["cause"], dearest["time"].isoformat()) == ("expiry", "2026-03-03T11:26:13+00:00")


@pytest.mark.parametrize("name", OF_RESULT)
def test_a_results_frame_is_flat_and_keeps_its_types_with_no_rows_or_prices(name, result, unpriced):
    asked = {"cache": result.modes, "by": result.grouped_by}
    bare = sqz.replay(unpriced, layers="none", prices="recorded", detail=False, **asked)
    full, empty = (getattr(sqz.frames, name)(each) for each in (result, bare))
    assert len(full) and full.schema == empty.schema
    assert not any(dtype.is_nested() or dtype in (pl.Null, pl.Object) for dtype in full.dtypes)
    assert all(empty[column].is_null().all() for column in empty.columns if column.endswith("usd"))


@pytest.mark.parametrize("name", TABLES)
def test_a_traces_frame_keeps_its_types(name, logs, unpriced):
    assert logs.frame(name).schema == unpriced.frame(name).schema
    assert sqz.frames.table(logs.trace(), name).schema == sqz.frames.table(sqz.Trace.empty(), name).schema


@pytest.mark.parametrize("name", ["bills", "tokens", "savings", "timeline"])
def test_a_chart_has_its_own_title_background_and_ink(name, result):
    chart = getattr(sqz.charts, name)(result)
    assert isinstance(chart, Figure)
    assert chart.layout.title.text and chart.layout.template.layout.font.color
    assert chart.layout.paper_bgcolor == "white"
    assert "var(" not in chart.to_json()


def test_charts_draw_the_table_mode_and_thread_asked_for(result):
    other, second = result.tables[1].name, result.timelines[1]
    assert list(sqz.charts.bills(result, prices=other).data[0].x) == [
        result.scenario(mode, None, other).usd for mode in result.modes
    ]
    assert sqz.charts.savings(result, cache="off").data[0].x[-1] == result.attribution("off").total.net_usd
    assert list(sqz.charts.timeline(result, second.thread, cache="short").data[0].y) == second.series["short"].read


def test_a_chart_that_cannot_be_drawn_says_why(result, unpriced):
    bare = sqz.replay(unpriced, layers="none", detail=False)
    for chart, message in (("bills", "has a price"), ("savings", "no layers"), ("timeline", "no timelines")):
        with pytest.raises(sqz.InputError, match=message):
            getattr(sqz.charts, chart)(bare)
    with pytest.raises(sqz.InputError, match="Did you mean `short`"):
        sqz.charts.timeline(result, cache="shrot")
