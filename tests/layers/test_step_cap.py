"""The cap is 50,000 bytes, or 12,500 tokens, and a stub is 68 tokens. Half of what is held back comes back."""

import paper
import pytest
from made_up import Call, Chat, code, edit, read, shell, text


def saving(chat, *arguments, returned_share=0.5):
    return paper.saving(chat, *arguments, returned_share=returned_share)


def step(*calls):
    return Chat().ask(text(100)).reply(*calls).reply()


@pytest.mark.parametrize(("tokens", "saved"), [(12_500, 0), (12_502, 6251 - 68)])
def test_the_cap(tokens, saved):
    assert saving(step(shell("make", text(tokens))), "step-cap").gross_tokens == saved


@pytest.mark.parametrize(
    ("larger", "held"),
    [
        (shell("make", text(8000)), 8000),
        (shell("make", text(8000), failed=True), 6000),
        (Call("read_tool_output", {}, text(8000)), 6000),
    ],
)
def test_errors_and_retrievals_are_kept_first_and_then_the_smallest(larger, held):
    assert saving(step(larger, shell("test", text(6000))), "step-cap").gross_tokens == held / 2 - 68


def test_a_step_costs_one_extra_request_with_the_whole_prompt_and_100_output_tokens():
    found = saving(step(shell("make", text(14_000)), shell("test", text(14_000))), "step-cap", "short")
    prompt = 10_000 + 100 + 2 * (50 + 68 + 7000)
    assert (found.extra_requests, found.extra_request_tokens) == (1, prompt)
    assert found.extra_requests_usd == pytest.approx((prompt * 0.30 + 100 * 15) / 1e6)
    assert found.net_usd == pytest.approx(2 * (7000 - 68) * 3.75 / 1e6 - found.extra_requests_usd)


def test_the_cap_does_not_know_what_will_come_back():
    chat = step(shell("make", text(14_000)))
    most, everything = (saving(chat, "step-cap", returned_share=share) for share in (0.9, 1))
    assert (everything.gross_tokens, everything.extra_requests) == (-68, 1)
    assert everything.net_usd < most.net_usd < 0


def test_the_loss_grows_with_the_share_even_where_a_result_is_needed_later():
    chat = step(read("a.py", code(1400)), shell("make", text(14_000)))
    chat.ask().reply(edit("a.py", code(1).strip(), "new")).reply()
    saved = [saving(chat, "step-cap", returned_share=share).net_usd for share in (0.5, 0.9, 1)]
    assert saved[0] > saved[1] > saved[2]


def test_the_agents_own_stub_brings_back_what_was_held():
    chat = step(read("a.py", text(14_000))).ask().reply(read("a.py", "File unchanged since last read. ")).reply()
    # Of the three requests that carry the read, the last needs it whole, beside the stub.
    assert saving(chat, "step-cap").gross_tokens == 2 * (7000 - 68) - 68
