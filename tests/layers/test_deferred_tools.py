"""Each definition is 1,000 tokens and its menu line 10. The loader is set to 100."""

import json

import pytest
from made_up import Call, Chat, fetch, shell, text
from paper import on_paper, saving

from sqz_sim.readers.agents import agent_named
from sqz_sim.report import render

SAVED = 3 * 990 - 100
BARE_LOADS = {"tools_a_load": 1, "load_tokens": 0}


def entry(name, key="input_schema"):
    found = {"name": name, "description": "." * (13 - len(name)), key: ""}
    return found | {key: "." * (4000 - len(json.dumps(found, separators=(",", ":"))))}


@pytest.fixture
def given(tmp_path):
    def settings(*skills):
        tools = [entry(name) for name in ("Read", "Bash", "WebFetch", "BashOutput", "Skill")]
        listed = {"tools": tools, "skills": [entry(name, "content") for name in skills]}
        (tmp_path / "tools.json").write_text(json.dumps(listed))
        return {"tools_file": str(tmp_path / "tools.json"), "loader_bytes": 400} | BARE_LOADS

    return settings


def using(call, **chat):
    """Three requests, of which the second makes the call."""
    return Chat(**chat).turns(1).ask(text(99)).reply(call).reply()


def test_unused_tools_outside_the_core_cost_a_menu_line(given):
    assert saving(using(shell("make")), "deferred-tools", **given()).net_tokens == 3 * SAVED


def test_an_inline_load_costs_one_extra_request_and_keeps_the_cache(given):
    found = saving(using(fetch("page")), "deferred-tools", "short", **given())
    assert (found.gross_tokens, found.extra_requests, found.rebill_tokens) == (3 * SAVED - 2 * 1000, 1, 0)


def test_a_load_brings_spare_definitions_and_leaves_its_call_in_the_history(given):
    found = saving(using(fetch("page")), "deferred-tools", **given() | {"tools_a_load": 1.5, "load_tokens": 100})
    assert found.gross_tokens == 3 * SAVED - 2 * (1000 + 500 + 100)


def calling(*steps, **chat):
    """Each step calls these tools of one server."""
    chat = Chat(**chat).ask(text(100))
    for names in steps:
        chat.reply(*(Call(f"mcp__shop__{name}", {}) for name in names))
    return chat.reply()


@pytest.mark.parametrize(("each", "loads"), [(1, 3), (0.5, 2), (1.5, 5)])
def test_each_step_that_first_uses_a_tool_costs_a_load_though_no_definition_is_known(each, loads):
    chat = calling("a", "a", "bc", "b", "d")
    assert saving(chat, "deferred-tools", loads_a_first_use=each).extra_requests == loads


@pytest.mark.parametrize(
    ("version", "tool", "loads"),
    [
        ("2.0.45", "Task", 0),
        ("2.1.240", "Skill", 0),
        ("2.1.240", "Workflow", 0),
        ("2.1.240", "TodoWrite", 1),
        ("2.1.101", "AskUserQuestion", 1),
        ("2.1.200", "AskUserQuestion", 0),
        # This version defers without saying so, but then the call would have come after a load.
        ("2.1.80", "TodoWrite", 1),
    ],
)
def test_only_what_claude_code_itself_defers_costs_a_load(version, tool, loads):
    assert saving(using(Call(tool, {}), version=version), "deferred-tools").extra_requests == loads


@pytest.mark.parametrize(("call", "loads"), [(shell("make"), 0), (Call("mcp__shop__find", {}), 1)])
def test_a_listed_loader_means_deferral_unless_a_tool_was_called_without_it(call, loads):
    chat = using(call, version="2.1.200")
    for line in chat.lines:
        line["session_id"] = line.pop("sessionId")
    tools = ["Bash", "ToolSearch", "mcp__shop__find"]
    chat.lines.insert(0, {"type": "system", "subtype": "init", "session_id": chat.session, "tools": tools})
    found = saving(chat, "deferred-tools")
    assert (found.extra_requests, found.gross_tokens != 0) == (loads, bool(loads))


def test_what_claude_code_keeps_loaded_saves_nothing():
    chat = Chat(opening=40_000, version="2.1.240").ask().reply()
    # 14 of the 24 captured tools are deferred. They take 39,045 bytes, their names 158, and the loader 1,474.
    assert saving(chat, "deferred-tools").net_tokens == (39_045 - 158 - 1474) // 4


def test_a_share_of_inline_loads_loses_the_cached_history():
    def rebill(version, **own):
        chat = calling(*([number] for number in range(40)), version=version)
        return saving(chat, "deferred-tools", "short", **own).rebill_tokens

    assert (rebill("2.1.200"), rebill("2.1.200", miss_share=1)) == (0, rebill("2.1.200", load="tool-list"))
    assert rebill("2.1.150") / rebill("2.1.150", miss_share=1) == pytest.approx(0.59, abs=0.2)


def usual_tokens(version):
    agent = agent_named("claude-code")
    return (agent.other_opening_bytes + sum(size for size, _ in agent.captured_tools(version).values())) // 4


def test_an_opening_beyond_the_usual_is_definitions_only_where_a_server_was_called():
    def saved(steps, beyond):
        chat = calling(*steps, opening=usual_tokens(Chat.version) + beyond + 1)
        return saving(chat, "deferred-tools").gross_tokens

    assert saved("", 8050) == saved("", 0)
    # 8,050 tokens are 20 definitions of 1,610 bytes. The 19 that no call shows become menu lines, in two requests.
    assert saved("a", 8050) - saved("a", 0) == pytest.approx(2 * 19 * (1610 - 10) / 4, rel=0.03)


def test_a_logged_tool_list_shares_the_excess_and_leaves_out_tools_that_it_lacks():
    agent = agent_named("claude-code")
    bash = agent.captures[0].tools["Bash"][0]
    chat = Chat(opening=(agent.other_opening_bytes + bash + 10 * 2000) // 4).ask(text(100)).reply()
    for line in chat.lines:
        line["session_id"] = line.pop("sessionId")
    tools = ["Bash", *(f"mcp__shop__{number}" for number in range(10))]
    chat.lines.insert(0, {"type": "system", "subtype": "init", "session_id": chat.session, "tools": tools})
    assert saving(chat, "deferred-tools").net_tokens == pytest.approx((10 * (2000 - 13) - 1474) / 4, abs=3)


def test_a_load_into_the_tool_list_rewrites_the_cache(given):
    found = saving(using(fetch("page")), "deferred-tools", "short", load="tool-list", **given())
    assert found.rebill_tokens == 10_099 - SAVED + 1000


def test_a_background_command_promotes_its_tool_with_no_extra_request(given):
    chat = using(shell("make", background=True)).ask().reply(Call("BashOutput", {})).reply()
    found = saving(chat, "deferred-tools", **given())
    assert (found.gross_tokens, found.extra_requests) == (5 * SAVED - 3 * 1000, 0)


def test_a_skill_is_a_roster_line_until_it_is_used(given):
    found = saving(using(Call("Skill", {"skill": "pdf"})), "deferred-tools", **given("pdf", "sql"))
    assert found.gross_tokens == 3 * (SAVED + 2 * 990) - 2 * 1000 - 1000


def test_skills_have_a_figure_of_their_own(given):
    def row(*skills):
        chat = using(Call("Skill", {"skill": "pdf"}))
        result = on_paper(chat, "off", "deferred-tools", of={"deferred-tools": given(*skills)})
        return result.attribution("off").layers[0], render(result, "html")

    found, page = row("pdf", "sql")
    # Two roster lines in three requests, and in the load of `Skill`; then one skill's text in the last.
    assert (found.parts["skills"].net_tokens, "Its part for skills: saves" in page) == (4 * 2 * 990 - 1000, True)
    assert row()[0].parts == {}


def test_a_tool_outside_the_core_is_loaded_even_if_it_is_used_to_read(tmp_path):
    tools = [{"name": "str_replace_editor", "input_schema": "." * 3953}, entry("exec")]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    chat = using(Call("str_replace_editor", {"command": "view", "path": "a.py"}))
    found = saving(chat, "deferred-tools", tools_file=str(tmp_path / "tools.json"), loader_bytes=3, **BARE_LOADS)
    # Its menu line and the loader are 48 bytes. `exec` is Codex's shell, and stays.
    assert (found.gross_tokens, found.extra_requests) == (3 * (1000 - 12) - 2 * 1000, 1)


def test_an_agent_that_already_defers_saves_nothing(given):
    assert saving(using(Call("ToolSearch", {})), "deferred-tools", **given()).net_tokens == 0


def test_assumed_definitions_are_labelled_and_capped_by_the_opening(given):
    chat = using(shell("make"), opening=3125)
    row = on_paper(chat, "off", "deferred-tools", of={"deferred-tools": given()}).attribution("off").layers[0]
    # 80% of the opening holds half of the 5,000 tokens.
    assert (row.basis, row.alone.net_tokens) == ("assumed", 3 * SAVED / 2)


@pytest.mark.parametrize(("load", "basis"), [("inline", "assumed"), ("tool-list", "unavailable")])
def test_the_tool_list_cannot_change_where_thinking_is_bound(given, load, basis):
    chat = using(fetch("page"), model="claude-opus-5-5")
    result = on_paper(chat, "off", "deferred-tools", of={"deferred-tools": given() | {"load": load}})
    assert result.attribution("off").layers[0].basis == basis


def test_a_description_without_line_breaks_is_cut_to_a_menu_line(tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([{"name": "browser", "description": "." * 3965}]))
    found = saving(using(shell("make")), "deferred-tools", tools_file=str(tmp_path / "tools.json"), loader_bytes=175)
    # Of its 4,000 bytes, 825 stay in the menu, and the loader adds 175.
    assert found.net_tokens == 3 * 3000 / 4


def test_claude_codes_menu_is_written_by_a_session_that_read_the_definitions_from_the_cache():
    chat = Chat(opening=40_000, version="2.1.240").ask().reply(cached=35_000)
    bare, deferred = on_paper(chat, "short", "deferred-tools").scenarios
    # The 14 names take 158 bytes.
    assert deferred.cache_write_short_tokens - bare.cache_write_short_tokens == 40
