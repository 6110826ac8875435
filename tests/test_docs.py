"""The manual and the help keep up with the commands, readers and layers."""

import re

import pytest
from conftest import ROOT
from typer.main import get_command

from sqz_sim.cli.commands import app
from sqz_sim.layers.registry import LAYERS
from sqz_sim.readers.registry import readers

COMMANDS = get_command(app).commands
DOCS = ROOT / "docs"
PAGES = {
    path: path.read_text("utf-8")
    for pattern in ("*.md", "docs/**/*.md", "fixtures/**/*.md")
    for path in ROOT.glob(pattern)
}


def links(page):
    """The file and the heading that each relative link leads to."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[page]):
        file, _, heading = target.partition("#")
        yield (page.parent / file).resolve() if file else page, heading


def headings(page):
    titles = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_an_example_in_its_help_and_its_options_in_the_docs(name, command):
    assert re.search(rf"Example:\s+squeezy-sim {name} ", command(name, "--help").out)
    assert f"| `squeezy-sim {name} " in PAGES[DOCS / "commands.md"]
    documented = set(re.findall(r"--[a-z-]+", "".join(PAGES.values())))
    assert {flag for option in COMMANDS[name].params for flag in option.opts if flag.startswith("--")} <= documented


@pytest.mark.parametrize("name", [reader.name for reader in readers()])
def test_a_reader_has_a_page_or_a_section(name):
    assert re.search(rf"\]\(formats/([\w.-]+#)?{name}", PAGES[DOCS / "formats.md"])


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_has_a_rule_and_is_named_in_the_help(name, command):
    assert f"| `{name}` |" in PAGES[DOCS / "layers.md"].partition("## Assumptions")[0]
    assert f"  {name}  " in command("replay", "--help").out


def test_every_link_leads_somewhere_and_every_page_is_linked():
    found = [link for page in PAGES for link in links(page)]
    assert [file for file, _ in found if not file.exists()] == []
    assert [(file, heading) for file, heading in found if heading and heading not in headings(file)] == []
    assert set(DOCS.rglob("*.md")) <= {file for file, _ in found}
