"""The four forms say the same thing, whatever the input."""

import json
import re

import pytest
from conftest import ROOT
from made_up import Chat, code, fetch, read
from read_back import DEMO, FORMS, Page, shown

from sqz_sim.analyses.replay import replay
from sqz_sim.report import figures, render
from sqz_sim.report.numbers import change, dollars, share, tokens

READABLE = FORMS[:3]


@pytest.fixture(scope="module")
def demo():
    return replay(DEMO)


def texts(result):
    return [shown(render(result, form), form)[0] for form in READABLE]


def has_row(rows, title, cells):
    return any(row[0].split(" ")[0] == title and row[1 : 1 + len(cells)] == cells for row in rows if row)


@pytest.mark.parametrize("form", READABLE)
def test_each_form_shows_the_figures_of_the_json(demo, form):
    saved = json.loads(render(demo, "json"))
    text, rows = shown(render(demo, form), form)
    bills = {(row["cache"], len(row["layers"])): row for row in saved["scenarios"] if row["prices"] == "recorded"}
    for mode in ("off", "short", "long", "auto", "as-recorded"):
        pair = bills[mode, 0], bills[mode, 5]
        cells = [
            cell for bill in pair for cell in (dollars(bill["usd"]), change(bill["change_usd"], bill["change_share"]))
        ]
        assert has_row(rows, mode, cells)

    saving = next(row for row in saved["attributions"] if (row["cache"], row["prices"]) == ("auto", "recorded"))
    assert len(saving["layers"]) == 5
    for layer in saving["layers"]:
        alone = layer["alone"]
        cells = [layer["basis"], dollars(alone["net_usd"]), share(alone["share"]), tokens(alone["net_tokens"])]
        assert has_row(rows, layer["layer"], cells)

    effect = bills["auto", 0]["cache_effect"]
    assert f"At least {dollars(saved['recorded']['usd'])} at" in text
    assert f"{dollars(abs(saving['total']['net_usd']))}, {share(abs(saving['total']['share']))} of" in text
    assert f"{effect['verdict']}: {dollars(effect['net_usd'])}, serving {share(effect['served_share'])}" in text
    assert f"the input cost is {share(abs(saved['backtest']['blind']['total']))}" in text


@pytest.mark.parametrize("form", READABLE)
def test_a_bill_worked_out_on_paper(tmp_path, form):
    # Sonnet 4.6, a million tokens: $3 uncached, $3.75 written short, $0.30 read, $15 out.
    # Recorded: 100,000 * 3.75 + (100,000 * 0.30 + 20,000 * 3.75) + 2 * 10,000 * 15 = $0.78.
    # No cache: 220,000 * 3 + 20,000 * 15 = $0.96, which is $0.18 or 23.1% more.
    chat = Chat().ask().reply(prompt=100_000, output=10_000).ask().reply(prompt=120_000, output=10_000)
    text, rows = shown(render(replay(chat.save(tmp_path), cache="off,short", layers="none"), form), form)
    assert "$0.78 at API list prices" in text and "least" not in text
    assert has_row(rows, "off", ["$0.96", "+$0.18 (+23.1%)"])
    assert "took money off the bill: $0.18, serving 45.5%" in text  # 100,000 of 220,000
    assert "No layer that removes tokens was chosen" in text


def test_the_default_summary_fits_one_screen(demo, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = render(demo, "terminal").splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) <= 24


def test_the_terminal_shows_other_prices_only_when_asked(demo):
    assert "gpt-6.2-sol" not in render(demo, "terminal")
    asked = replay(DEMO, prices="gpt-6.2-sol", cache="auto")
    bill = dollars(asked.scenario("auto", asked.layers, "gpt-6.2-sol").usd)
    assert ["gpt-6.2-sol (estimate)", bill] in shown(render(asked, "terminal"), "terminal")[1]


@pytest.mark.parametrize("form", READABLE)
def test_groups_show_the_whole_session_id_and_its_start(form):
    result = replay(DEMO, by="session")
    session = json.loads(DEMO.read_text("utf-8").partition("\n")[0])["sessionId"]
    row = next(row for row in shown(render(result, form), form)[1] if row[:1] == [session])
    assert re.fullmatch(r"2026-03-0[234] \d\d:\d\d", row[1])
    assert dollars(result.recorded.usd) in row


def test_one_request_whose_cache_only_cost_money(tmp_path):
    # 40,000 tokens written at $3.75 rather than sent at $3 is $0.03 more.
    result = replay(Chat().ask().reply(prompt=40_000).save(tmp_path), cache="short")
    for text in texts(result):
        assert "the cache added to the bill: $0.030" in text and "in 1 request." in text


def test_a_loss_reads_as_a_loss(tmp_path):
    # Loading the one deferred tool takes an extra request, which carries the whole large prompt again.
    chat = Chat(opening=150_000, window=None).ask().reply(fetch("page")).reply()
    result = replay(chat.save(tmp_path), cache="off", layers="deferred-tools")
    loss = result.attribution("off").total.net_usd
    assert loss < 0
    for text in texts(result):
        assert f"the layers would add {dollars(-loss)}" in text and dollars(loss) in text
        assert "erase" not in text
        assert "the replay is unchecked" in text


def test_the_cheapest_choice_may_be_without_the_layers(tmp_path):
    chat = Chat(opening=150_000).ask().reply(fetch("page")).reply()
    result = replay(chat.save(tmp_path), cache="off,short", layers="deferred-tools")
    bill = dollars(result.scenario("short").usd)
    assert f"Cheapest for this work: short (5 min) without the layers, at {bill}." in Page(render(result)).text


def test_without_a_priced_model_there_are_tokens_and_no_dollars(tmp_path):
    chat = Chat(model="home-grown-7b").ask().reply(read("a.py", code(200))).reply(read("a.py", code(200))).reply()
    result = replay(chat.save(tmp_path), prices="recorded", by="model")
    for text in texts(result):
        assert "$" not in text
        assert "left out of the dollars: home-grown-7b (3 requests)" in text
        assert f"would save {tokens(result.attribution('auto').total.net_tokens)} tokens" in text


def test_an_unavailable_layer_is_not_shown_as_zero(tmp_path):
    result = replay(Chat(model="claude-sonnet-5-6").turns(3).save(tmp_path))
    for form in READABLE:
        row = next(row for row in shown(render(result, form), form)[1] if row[:1] == ["stale-spans"])
        assert [cell for cell in row if cell] == ["stale-spans", "unavailable"]
    for text in texts(replay(tmp_path, layers="stale-spans")):
        assert "The chosen layers are unavailable" in text


def test_hypothetical_bills_and_skipped_lines_are_named(tmp_path):
    path = Chat(model="deepseek-flash").turns(3).save(tmp_path)
    path.write_text(path.read_text() + "not json\n{broken\n")
    for text in texts(replay(path)):
        assert "off (hypothetical)" in text and "Skipped 2 unreadable lines" in text
    assert ["file 1", "2 lines, the first at line 7"] in Page(render(replay(path))).rows


@pytest.mark.parametrize(
    "asked",
    [
        {"cache": "off"},
        {"cache": "long,optimal", "layers": "none"},
        {"layers": "stable-prefix"},
        {"layers": "trim,receipts,stable-prefix", "by": "day"},
        {"detail": False},
    ],
    ids=str,
)
def test_any_choice_of_modes_and_layers_shows_its_own_bills(asked):
    result = replay(DEMO, **asked)
    for form in READABLE:
        rows = shown(render(result, form), form)[1]
        assert all(has_row(rows, mode, [dollars(result.scenario(mode).usd)]) for mode in result.modes)


def test_the_page_has_every_part_without_javascript(demo):
    page = Page(render(demo, "html"))
    for cost in next(row for row in demo.breakdowns if row.cache == "recorded").causes:
        assert [cost.name.capitalize(), dollars(cost.usd)] in [row[:2] for row in page.rows]
    for table in demo.tables:
        bills = [dollars(demo.scenario(mode, demo.layers, table.name).usd) for mode in demo.modes]
        assert any(row[0].startswith(table.name) and [c.rstrip("†") for c in row[1:]] == bills for row in page.rows)
    assert has_row(page.rows, "Read", [tokens(demo.tokens_by_tool[0].tokens)])
    assert has_row(page.rows, "Unexplained", [demo.threads[0].id])
    assert demo.price_date in page.text and "cap_bytes = 50000" in page.text


def test_the_waterfall_adds_up_and_plotly_accepts_every_figure(demo):
    from plotly.graph_objects import Figure

    for attribution in demo.attributions:
        *steps, total = figures.savings_waterfall(attribution)["data"][0]["x"]
        assert sum(steps) == pytest.approx(total) == attribution.total.net_usd
    assert Figure(figures.savings_waterfall(demo.attributions[0])).data[0].type == "waterfall"
    assert Figure(figures.bills_by_mode(demo)).data[0].x == tuple(demo.scenario(mode).usd for mode in demo.modes)
    off = [bars.x[0] for bars in Figure(figures.tokens_by_mode(demo)).data]
    assert off == [0, 0, 0, demo.recorded.prompt_tokens, demo.recorded.output_tokens]
    lanes = {lane.name: lane for lane in Figure(figures.thread_timeline(demo.timelines[0], "recorded")).data}
    assert len(lanes["pause"].x) == 5 and {"expiry", "unexplained"} <= set(lanes["miss"].text)


def test_the_committed_sample_is_current(demo):
    command = "squeezy-sim replay fixtures/transcript.jsonl --no-html --markdown reports/sample.md"

    def undated(document):
        return re.sub(r"threads, [-\d to]+", "threads", document)

    sample = (ROOT / "reports" / "sample.md").read_text("utf-8")
    assert undated(sample) == undated(render(demo, "markdown")), f"Refresh it with: {command}"
