"""pi's system prompt and tools: a first system message declares them, and later ones patch them."""

from msgspec import Struct

from sqz_sim.readers.pi.entries import Message, text_of
from sqz_sim.trace.builder.conversation import Opening, utf8_size
from sqz_sim.trace.definitions import Definition, definition_of


class System(Struct, frozen=True):
    texts: tuple[str, ...] = ()
    sections: dict[str, str | None] = {}
    tools: dict[str, Definition] = {}
    bytes_so_far: int = 0
    """Of all the messages, as a model that takes them in mid-conversation receives them."""

    def patched(self, message: Message) -> "System":
        text, sections = text_of(message.content), message.sections or {}
        removed = {str(tool.get("name")) for tool in message.tools_removed or ()}
        added = list(map(definition_of, message.tools_added or ()))
        size = utf8_size(text + "".join(filter(None, sections.values()))) + sum(tool.size for tool in added)
        return System(
            texts=(*self.texts, text) if text else self.texts,
            sections={name: value for name, value in (self.sections | sections).items() if value is not None},
            tools={name: tool for name, tool in self.tools.items() if name not in removed} | {t.name: t for t in added},
            bytes_so_far=self.bytes_so_far + size,
        )

    def opening(self) -> Opening:
        return Opening("\n\n".join(filter(None, [*self.texts, *self.sections.values()])), tuple(self.tools.values()))
