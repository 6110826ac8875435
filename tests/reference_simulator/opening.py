"""What the layers do to the opening: a menu of tools, a fixed order, and volatile text at the back."""

import math

from reference_simulator.prompts import Piece, compact
from reference_simulator.stories import CORE, TOOLS
from sqz_sim.readers.agents import agent_named
from sqz_sim.trace import Kind

MENU_FRAMING = " " * 27


def menu_line(entry):
    return entry["name"] + MENU_FRAMING + entry["description"].split("\n")[0]


class Opening:
    def __init__(self, requests, layers, settings, rules_of, may_rewrite, seen):
        self.requests, self.settings, self.rules_of, self.seen = requests, settings, rules_of, seen
        self.steady = "stable-prefix" in layers
        self.moves_text = self.steady and len({request.front.clock for request in requests}) > 1
        self.defers = "deferred-tools" in layers and all(self._inline(each) or may_rewrite(each) for each in requests)
        self.loaded, self.listed, self.loads_due = set(), [], 0
        self.attached = {}
        """Definitions loaded inline, by the block that they follow."""
        self.carried_over = {}
        """Definitions that had to be sent again, by the block that they precede."""
        self.list_changed = False

    def _inline(self, request):
        return self.rules_of(request.model).inline_tools and self.settings.load == "inline"

    def load(self, request):
        """Returns the requests that the model spends asking for definitions."""
        self.list_changed = False
        if not self.defers:
            return 0
        for anchors in (self.attached, self.carried_over):
            for block in [block for block in anchors if block not in request.history]:
                again = [piece._replace(text=f"{piece.text} again") for piece in anchors.pop(block)]
                self.carried_over.setdefault(request.new[0], []).extend(again)
        triggers = agent_named("claude-code").promotions
        for call in _calls(request):
            trigger = "background" if call.arguments.get("run_in_background") else call.tool
            for name in (*triggers.get(trigger, ()), call.arguments.get("skill")):
                self.seen["promotion"] += self._load(name, request, call)
        # A log shows a call in the prompt after the one that it answered.
        wanted = [call.tool for later in self.requests[request.number + 1 :][:1] for call in _calls(later)]
        asked = sum(self._load(name, request, request.history[-1]) for name in wanted)
        return self._ask(request, asked) if asked else 0

    def _ask(self, request, tools):
        """A load leaves its own call in the history, and brings more definitions than were needed."""
        self.loads_due += self.settings.loads_a_first_use
        requests = math.ceil(self.loads_due)
        self.loads_due -= requests
        sizes = [len(compact(each)) for each in request.catalogue if each["name"] not in CORE and "content" not in each]
        spare = max(0, self.settings.tools_a_load - tools) * sum(sizes) / len(sizes) * request.tokens_a_byte
        left = Piece(None, f"load {request.number}", requests * self.settings.load_tokens + round(spare))
        self.attached.setdefault(request.history[-1], []).append(left)
        return requests

    def _load(self, name, request, after):
        entry = next((entry for entry in request.catalogue if entry["name"] == name), None)
        if entry is None or name in CORE or name in self.loaded:
            return False
        self.loaded.add(name)
        if self._inline(request) or "content" in entry:
            self.attached.setdefault(after, []).append(_definition(entry, request))
            self.seen["skill loaded" if "content" in entry else "inline load"] += 1
        else:
            self.listed.append(entry)
            self.list_changed = request.number > 0
            self.seen["tool list rewritten"] += self.list_changed
        return True

    def pieces(self, request):
        """The opening, and the tokens moved to the back."""
        tools, system, volatile = request.opening
        if self.steady:
            tools = tools._replace(text="".join(sorted(map(compact, request.front.tools))))
            self.seen["reordering undone"] += request.front.tools[: len(TOOLS)] != TOOLS
        if self.defers:
            deferred = [entry for entry in request.catalogue if entry["name"] not in CORE]
            menu = " " * self.settings.loader_bytes + "".join(map(menu_line, deferred))
            saved = round((len("".join(map(compact, deferred))) - len(menu)) * request.tokens_a_byte)
            loaded = [_definition(entry, request) for entry in self.listed]
            words = tools.text + "".join(piece.text for piece in loaded)
            tools = Piece("tools", words, tools.tokens - saved + sum(piece.tokens for piece in loaded))
        if self.moves_text:
            self.seen["volatile text moved"] += 1
            return [tools, system, Piece("volatile", "", 0)], volatile.tokens
        return [tools, system, volatile], 0


def _calls(request):
    return [block for block in request.new if block.kind is Kind.TOOL_CALL]


def _definition(entry, request):
    return Piece(None, compact(entry), round(len(compact(entry)) * request.tokens_a_byte))
