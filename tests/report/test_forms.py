"""The terminal, the comment and the page lead with the same comparison, whatever the input."""

import json
import re

import pytest
from conftest import ROOT
from made_up import Chat, code, fetch, read, shell
from read_back import DEMO, FORMS, Page, shown

from sqz_sim import compare, diff, render, replay
from sqz_sim.report import terminal
from sqz_sim.report.elements import TextTable
from sqz_sim.report.numbers import dollars, effect, share, tokens

READABLE = FORMS[:3]
PROMPT = ("input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens")


@pytest.fixture(scope="module")
def demo():
    return replay(DEMO)


def texts(result):
    return [shown(render(result, form), form)[0] for form in READABLE]


def has_row(rows, title, cells):
    return any(row[0].startswith(title) and row[1 : 1 + len(cells)] == cells for row in rows if row)


def sized(bill):
    return [tokens(sum(bill[kind] for kind in PROMPT)), tokens(bill["weighted_tokens"]), dollars(bill["usd"])]


@pytest.mark.parametrize("form", READABLE)
def test_each_form_leads_with_off_against_auto_and_each_layer(demo, form):
    saved = json.loads(render(demo, "json"))
    text, rows = shown(render(demo, form), form)
    bills = {(row["cache"], *row["layers"]): row for row in saved["scenarios"] if row["prices"] == "recorded"}
    first = next(number for number, row in enumerate(rows) if row and row[0].startswith("Cache off"))
    assert [row[:4] for row in rows[first : first + 5]] == [
        ["Cache off, no layers", *sized(bills["off",])],
        ["Cache off, with layers", *sized(bills["off", *demo.layers])],
        ["Cache auto, no layers", *sized(bills["auto",])],
        ["Cache auto, with layers", *sized(bills["auto", *demo.layers])],
        ["As in the logs", *sized(saved["recorded"])],
    ]
    assert "Caching changes the price of tokens, not their number" in text

    bare = bills["auto",]
    for layer in demo.attribution("auto").layers:
        bill = bills["auto", layer.layer]
        pairs = [f"{without} → {with_it}" for without, with_it in zip(sized(bare), sized(bill), strict=True)]
        assert has_row(rows, layer.layer, [*pairs, effect(-layer.alone.net_usd, layer.alone.share)])
        assert layer.summary in text
    for mode in demo.modes:
        assert has_row(rows, mode, [dollars(bills[mode,]["usd"]), share(bills[mode,]["change_share"], signed=True)])


def test_a_sentence_names_the_best_and_the_worst_layer(demo):
    ranked = sorted(demo.attribution("auto").layers, key=lambda row: row.alone.net_usd)
    for text in texts(demo):
        assert re.search(f"Best: {ranked[-1].layer} .*?Worst: {ranked[0].layer} ", text)


@pytest.mark.parametrize("form", READABLE)
def test_a_bill_worked_out_on_paper(tmp_path, form):
    # Sonnet 4.6, a million tokens: $3 uncached, $3.75 written short, $0.30 read, $15 out.
    # Recorded: 100,000 * 3.75 + (100,000 * 0.30 + 20,000 * 3.75) + 2 * 10,000 * 15 = $0.78.
    # No cache: 220,000 * 3 + 20,000 * 15 = $0.96. Weighted: 120,000 * 1.25 + 100,000 * 0.1 = 160,000.
    chat = Chat().ask().reply(prompt=100_000, output=10_000).ask().reply(prompt=120_000, output=10_000)
    text, rows = shown(render(replay(chat.save(tmp_path), cache="off,short", layers="none"), form), form)
    assert "Caching cuts the cost of this work from $0.96 to $0.78." in text and "least" not in text
    assert has_row(rows, "Cache off, no layers", ["220k", "220k", "$0.96"])
    assert has_row(rows, "Cache short, no layers", ["220k", "160k", "$0.78"])
    assert "saves $0.18" in text and "45.5% of the tokens sent" in text  # 100,000 of 220,000
    assert "No layer that removes tokens was chosen" in text


def test_the_comment_has_a_chart_that_github_draws(demo):
    chart = re.search("```mermaid\n(.*?)```", render(demo, "markdown"), re.DOTALL)[1]
    labels, bars = (json.loads(re.search(rf"{key} (\[.*\])", chart)[1]) for key in ("x-axis", "bar"))
    assert "xychart-beta" in chart and labels[:2] == ["Cache off, no layers", "Cache off, with layers"]
    bills = [demo.scenario(mode, layers).usd for mode in ("off", "auto") for layers in ([], demo.layers)]
    assert bars == pytest.approx([*bills, demo.recorded.usd], abs=1e-6)


def test_no_report_uses_the_words_that_newcomers_did_not_know(demo):
    jargon = r"\b(blind|warm opening|head|base|gross|re-bill|basis|observed events|final output|(short|long) writes?)\b"
    for value in (demo, compare(DEMO), diff(demo, demo)):
        for form, text in zip(READABLE, texts(value), strict=True):
            assert not re.findall(jargon, text, re.IGNORECASE), form
            assert not re.search(r"\bthread", text.partition("A thread is")[0], re.IGNORECASE)


def test_the_terminal_fits_80_columns_and_answers_in_24_lines(demo, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = render(demo, "terminal").splitlines()
    assert max(map(len, lines)) <= 80 and "Best:" in "".join(lines[:24])


@pytest.mark.parametrize("by", ["session", "week,model", "session,model,tool"])
def test_the_terminal_fits_80_columns_with_large_figures_and_long_names(tmp_path, monkeypatch, by):
    monkeypatch.setenv("COLUMNS", "80")
    chat = Chat(session="0" * 36, opening=150_000).switch("claude-opus-4-1-20250805").turns(800)
    result = replay(chat.save(tmp_path), by=by, prices="recorded")
    printed = render(result, "terminal")
    assert max(map(len, printed.splitlines())) <= 80
    assert dollars(result.groups[0].with_layers_usd) in printed.rpartition("really asked")[2]


def test_long_words_wrap_in_their_column_and_leave_the_figures_on_the_first_line(monkeypatch):
    monkeypatch.setenv("COLUMNS", "36")
    table = TextTable(["Change", "Risk", "Saves"], [["Run subagents on a cheaper model", "lossy", "$1.50"]], 2)
    assert terminal.write("", [table]).splitlines() == [
        "Change                  Risk   Saves",
        "Run subagents on a      lossy  $1.50",
        "cheaper model",
    ]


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
    for text in texts(replay(Chat().ask().reply(prompt=40_000).save(tmp_path), cache="off,short")):
        assert "Caching raises the cost" in text and "adds $0.030" in text and "1 request to" in text


def test_a_loss_reads_as_a_loss_and_says_why(tmp_path):
    # Loading the one deferred tool takes an extra request, which carries the whole large prompt again.
    chat = Chat(opening=150_000, window=None).ask().reply(fetch("page")).reply()
    result = replay(chat.save(tmp_path), cache="off", layers="deferred-tools")
    loss = result.attribution("off").total.net_usd
    assert loss < 0
    for text in texts(result):
        assert f"The layers add {dollars(-loss)}" in text and "It takes 1 extra request" in text
        assert "erase" not in text and "text that was cached" not in text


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
        assert f"The layers save {tokens(result.attribution('auto').total.net_tokens)} tokens" in text


def test_an_unavailable_layer_is_not_shown_as_zero(tmp_path, monkeypatch):
    result = replay(Chat(model="claude-sonnet-5-6").turns(3).save(tmp_path))
    monkeypatch.setenv("COLUMNS", "100")
    for form in READABLE:
        row = next(row for row in shown(render(result, form), form)[1] if row[:1] == ["stale-spans"])
        assert [cell for cell in row if cell] == ["stale-spans", "unavailable"]
    for text in texts(replay(tmp_path, layers="stale-spans")):
        assert "The chosen layers cannot be replayed" in text and "no change" not in text.split("stable-prefix")[0]


def test_hypothetical_bills_and_skipped_lines_are_named(tmp_path):
    path = Chat(model="deepseek-flash").turns(3).save(tmp_path)
    path.write_text(path.read_text() + "not json\n{broken\n")
    for text in texts(replay(path)):
        assert "off is hypothetical" in text and "Skipped 2 unreadable lines" in text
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
        for mode in result.modes:
            assert any(mode in row[0] and dollars(result.scenario(mode).usd) in row for row in rows if row)


def test_the_page_has_its_words_and_tables_without_javascript(demo):
    page = Page(render(demo, "html"))
    for cost in next(row for row in demo.breakdowns if row.cache == "recorded").causes:
        assert [cost.name.capitalize(), dollars(cost.usd)] in [row[:2] for row in page.rows]
    for table in demo.tables[1:]:
        bills = [dollars(demo.scenario(mode, demo.layers, table.name).usd) for mode in demo.modes]
        assert any(row[0].startswith(table.name) and [c.rstrip("†") for c in row[1:]] == bills for row in page.rows)
    assert demo.price_date in page.text and "cap_bytes = 50000" in page.text
    assert page.text.endswith("run squeezy-sim advise on the same logs.")


def test_the_committed_sample_is_current(demo):
    command = "squeezy-sim replay fixtures/transcript.jsonl --no-html --markdown reports/sample.md"

    def undated(document):
        return re.sub(r"2026-03-[-\d to]+", "", document)

    sample = (ROOT / "reports" / "sample.md").read_text("utf-8")
    assert undated(sample) == undated(render(demo, "markdown")), f"Refresh it with: {command}"


def test_the_page_charges_dollars_to_tools_and_commands_and_weeks(tmp_path):
    chat = Chat().ask().reply(shell("git diff HEAD", code(300)), read("a.py", code(100))).reply()
    result = replay(chat.pause(15 * 86400).turns(1).save(tmp_path))
    page = Page(html := render(result))
    for key, title in (("command", "git diff"), ("tool", "Read"), ("kind", "tool result")):
        group = next(group for group in result.spending[key] if group.name == title)
        assert group.recorded.usd > 0
        assert has_row(page.rows, title if key != "kind" else "Tool result", [dollars(group.recorded.usd)])
    assert "By week" in page.text and f"{round(result.spending['week'][-1].recorded.usd, 4)}]" in html
    assert "By week" not in Page(render(replay(DEMO))).text


def test_expiries_have_one_total(demo):
    rows = {row[0]: row[1] for row in Page(render(demo)).rows if row[1:]}
    assert rows["Expiries"] == rows["Expiry"] != "none"


def test_on_another_price_table_the_layers_stay_and_no_request_is_said_to_be_left_out(tmp_path):
    Chat(session="priced").turns(2).save(tmp_path)
    Chat(session="unpriced", model="home-grown-7b").turns(2).save(tmp_path)
    html = render(replay(tmp_path, cache="auto", prices="gpt-6.2-sol"))
    assert "left out of the dollars" in Page(html).text
    switched = Page(html.replace('prices=0"', 'prices=0" hidden').replace('prices=1" hidden', 'prices=1"'))
    top = switched.text.partition("Every cache mode")[0]
    assert "left out" not in top and "Unpriced, and in these estimates" in top
    assert has_row(switched.rows, "receipts", [])


def test_a_log_of_totals_alone_has_a_bill_and_says_what_to_give_for_a_replay(tmp_path):
    usage = {"inputTokens": 20_000, "outputTokens": 1000, "cacheReadInputTokens": 0, "cacheCreationInputTokens": 0}
    line = {"type": "result", "subtype": "success", "session_id": "one", "modelUsage": {"claude-sonnet-4-6": usage}}
    (tmp_path / "run.json").write_text(json.dumps(line | {"total_cost_usd": 0.075, "num_turns": 1}))
    result = replay(tmp_path, by="model")
    for text in texts(result):
        assert "These logs come to $0.075." in text  # 20,000 * 3 + 1,000 * 15
        assert "unavailable" in text and "stream-json" in text and "saves" not in text


def test_a_bill_from_estimated_sizes_says_so_in_its_headline(tmp_path):
    lines = [{"role": "user", "content": "hello " * 500}, {"role": "assistant", "content": "hi"}]
    (tmp_path / "chat.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    for text in texts(replay(tmp_path, model="claude-sonnet-4-6")):
        assert "Estimated from the size of the text: " in text and "an estimated $" in text
