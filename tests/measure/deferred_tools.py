"""Fits `deferred-tools` to real logs, and holds it to a real A/B that it was not fitted to.

python tests/measure/deferred_tools.py CORPUS [OFF ON]
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import sqz_sim as sqz
from sqz_sim.layers.text_sizes import ratios_at
from sqz_sim.readers.agents import agent_named, agents
from sqz_sim.trace import Kind, ThreadKind, digest

LOADER = "ToolSearch"
WRITE_LESS_READ_USD = (6 - 0.3) / 1e6
"""For a token of the A/B's model, under the long window."""


def replies_and_loaded(path):
    """Each reply of a Claude Code log as its output tokens and calls, and the tools that each call brought."""
    replies, brought = defaultdict(lambda: {"output": 0, "calls": {}}), {}
    for line in path.read_bytes().splitlines():
        message = json.loads(line).get("message") if b"tool_" in line else None
        for part in message["content"] if message and isinstance(message["content"], list) else ():
            if part["type"] == "tool_use":
                reply = replies[message["id"]]
                reply["calls"][part["id"]] = part["name"]
                reply["output"] = max(reply["output"], message["usage"]["output_tokens"])
            elif part["type"] == "tool_result" and isinstance(part.get("content"), list):
                brought[part["tool_use_id"]] = [each["tool_name"] for each in part["content"] if "tool_name" in each]
    return list(replies.values()), brought


def fit_loads(corpus):
    outputs, tools, first_uses, seen = [], [], 0, set()
    for path in sorted(Path(corpus).rglob("*.jsonl")):
        if f'"name":"{LOADER}"'.encode() not in path.read_bytes():
            continue
        replies, brought = replies_and_loaded(path)
        unused, used = set(), set()
        for reply in replies:
            called = set(reply["calls"].values())
            first_uses += bool(called & unused - used)
            used |= called & unused
            loads = {call for call, tool in reply["calls"].items() if tool == LOADER} - seen
            seen |= loads
            if names := [name for call in loads for name in brought.get(call, ())]:
                unused |= set(names)
                tools.append(len(names))
                outputs += [reply["output"]] * (called == {LOADER})
    print(f"{len(tools)} loads, for {first_uses} steps that first use a loaded tool")
    print(f"Tools a load: mean {np.mean(tools):.2f}, 10th and 90th percentiles {np.percentile(tools, [10, 90])}")
    print(f"Output of a load: quartiles {np.percentile(outputs, [25, 50, 75])}, mean {np.mean(outputs):.0f}")


def misses_after_loads(trace):
    requests, blocks = trace.requests, trace.blocks
    after = np.unique(blocks["first"][(blocks["tool"] == digest(LOADER)) & ~blocks["carried"]])
    after = after[requests["time_ms"][after] - requests["time_ms"][after - 1] <= 300_000]
    missed = after[requests["cache_read_tokens"][after] < 0.6 * requests["prompt_tokens"][after - 1]]
    versions = sorted(set(map(trace.name, trace.threads["version"][requests["thread"][missed]])))
    print(f"{len(missed)} of {len(after)} loads lost the cached history, in versions {versions}")


def fit_openings(trace):
    """An opening beyond the built-in tools, in threads that call no other tool. Each project counts once."""
    rests = defaultdict(lambda: defaultdict(list))
    threads, blocks = trace.threads, trace.blocks
    for block in np.flatnonzero(blocks["kind"] == Kind.UNSEEN_OPENING).tolist():
        row, first = blocks[block], int(blocks["first"][block])
        thread = threads[row["thread"]]
        if thread["defers_tools"] or thread["kind"] != ThreadKind.MAIN or first != trace.thread_starts[row["thread"]]:
            continue
        agent = agent_named(trace.name(thread["agent"]))
        called = map(trace.name, set(blocks["tool"][blocks["thread"] == row["thread"]].tolist()))
        if not trace.requests["estimated"][first] and not any(tool.startswith("mcp") for tool in called):
            built_in = sum(size for size, _ in agent.captured_tools(trace.name(thread["version"])).values())
            rests[agent.name][thread["project"]].append(row["tokens"] * ratios_at(trace, first).definition - built_in)
    for agent in agents():
        if projects := [np.median(rest) for rest in rests[agent.name].values()]:
            quartiles = np.percentile(projects, [25, 50, 75]).round(-2)
            print(f"{agent.name}: other opening bytes in {len(projects)} projects, quartiles {quartiles}")
    sizes = [sizes for agent in agents() for capture in agent.captures[-1:] for sizes in capture.tools.values()]
    print("Bytes of a definition, and of its menu line, at the 10th, 50th and 90th percentiles:")
    print(np.percentile(sizes, [10, 50, 90], axis=0).T)


def predict(off, on):
    options = {"cache": "as-recorded", "layers": "deferred-tools", "prices": "recorded", "show_paths": True}
    result, real = (sqz.replay(runs, by="project", **options) for runs in (off, on))
    sides = {
        "predicted": (result.scenario("as-recorded"), result.scenario("as-recorded", ["deferred-tools"])),
        "real": (result.recorded, real.recorded),
    }
    for name, (before, after) in sides.items():
        tokens, usd = after.prompt_tokens / before.prompt_tokens - 1, after.usd / before.usd - 1
        print(f"{name}: requests {before.requests} to {after.requests}, prompt tokens {tokens:+.1%}, cost {usd:+.1%}")
    print(
        "Range of the predicted cost:",
        [f"{end / sides['predicted'][0].usd - 1:+.1%}" for end in sides["predicted"][1].usd_range],
    )
    before, after = by_task(result), by_task(real)
    for task in sorted(before):
        requests, usd = zip(before[task], after[task], strict=True)
        print(f"{task}: requests {requests[0]:.0f} to {requests[1]:.0f}, ${usd[0]:.2f} to ${usd[1]:.2f}")
    warmed = [warmed_from_outside(runs) for runs in (off, on)]
    costs = [each.recorded.usd + usd for each, (_, usd) in zip((result, real), warmed, strict=True)]
    print(f"Runs warmed from outside, and their gain: {warmed}. Without it the cost is {costs[1] / costs[0] - 1:+.1%}")
    print(f"Blind back-tests:\n{result.backtest.blind}\n{real.backtest.blind}")
    misses_after_loads(sqz.load(on).trace())


def warmed_from_outside(runs):
    """Each run has a folder of its own, so one that read well past the least had been run before."""
    trace = sqz.load(runs).trace()
    reads = trace.requests["cache_read_tokens"][trace.thread_starts[:-1][trace.threads["kind"] == ThreadKind.MAIN]]
    beyond = reads - reads.min()
    return int((beyond > 1000).sum()), round(beyond[beyond > 1000].sum() * WRITE_LESS_READ_USD, 2)


def by_task(result):
    """Requests and dollars. A run's working folder is TASK/RUN/workspace."""
    tasks = defaultdict(lambda: np.zeros(2))
    for group in result.groups:
        tasks[Path(group.keys["project"]).parts[-3]] += group.recorded.requests, group.recorded.usd
    return tasks


if __name__ == "__main__":
    fit_loads(sys.argv[1])
    whole = sqz.load(sys.argv[1]).trace()
    misses_after_loads(whole)
    fit_openings(whole)
    if sys.argv[2:]:
        predict(*sys.argv[2:])
