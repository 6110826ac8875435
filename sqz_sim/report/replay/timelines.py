"""The costliest threads, request by request."""

from sqz_sim.engine.result import Result, Thread, Timeline
from sqz_sim.report.blocks import Block, Bullets, Chart, Note, Section, View
from sqz_sim.report.figures import thread_timeline
from sqz_sim.report.numbers import count, dollars, local_time
from sqz_sim.report.replay.causes import misses_table
from sqz_sim.report.replay.groups import threads_table
from sqz_sim.report.text import name

MAX_THREADS = 8
OPEN_TIMELINES = 3
MAX_EVENTS = 5


def threads_section(result: Result, most_timelines: int) -> Section:
    timelines = result.timelines[:most_timelines]
    wanted = {timeline.thread for timeline in timelines}
    threads = {thread.id: thread for thread in result.threads if thread.id in wanted}
    charts = [_timeline(result, threads[timeline.thread], timeline) for timeline in timelines]
    blocks: list[Block] = [
        View({"mode": number}, [threads_table(result, result.threads[:MAX_THREADS], mode)])
        for number, mode in enumerate(result.modes)
    ]
    if charts:
        intro = (
            "Each bar is a request's prompt in tokens, without layers. At a miss, the written part cuts into the read."
        )
        key = "The longest pauses and the costliest misses are marked. This part always uses the recorded prices."
        blocks += [intro, Note(key), *charts[:OPEN_TIMELINES]]
    if rest := charts[OPEN_TIMELINES:]:
        blocks.append(Section(count(len(rest), "more timeline"), rest, folded=True))
    return Section("The costliest threads", blocks)


def _timeline(result: Result, thread: Thread, timeline: Timeline) -> Section:
    blocks: list[Block] = []
    if len(timeline.requests) < thread.requests:
        blocks.append(Note("Here each bar is the mean of several requests."))
    for number, mode in enumerate(result.modes):
        series = timeline.series[mode]
        events: list[Block] = [misses_table(series.misses[:MAX_EVENTS])] if series.misses else []
        if switches := series.switches[:MAX_EVENTS]:
            events.append(
                Bullets([f"To {each.window} at request {each.request:,}: {each.reason}." for each in switches])
            )
        view: list[Block] = [_chart(timeline, mode)]
        if events:
            view.append(Section(f"Costliest misses and first switches under {name(mode)}", events, folded=True))
        blocks.append(View({"mode": number}, view))
    blocks.append(Section("The same thread as the log recorded it", [_chart(timeline, "recorded")], folded=True))
    facts = [thread.kind, count(thread.requests, "request"), f"{dollars(thread.recorded_usd)} recorded"]
    facts += [f"from {local_time(thread.start)}"] * bool(thread.start)
    return Section(f"{name(thread.id)}: {', '.join(facts)}", blocks)


def _chart(timeline: Timeline, mode: str) -> Chart:
    return Chart(thread_timeline(timeline, mode), "Tokens read from cache, written and uncached at each request")
