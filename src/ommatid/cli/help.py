"""The layout of ``--help``: commands and options under headings, and examples. It is plain text, so it is quick."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup

RESEARCH = "Research options"


def _write_sections(formatter: Any, entries: Iterable[tuple[str, tuple[str, str]]]) -> None:
    """Write the entries, each of which is a heading and a name with its explanation."""
    sections = defaultdict(list)
    for heading, row in entries:
        sections[heading].append(row)
    for heading in sorted(sections, key=RESEARCH.__eq__):
        with formatter.section(heading):
            formatter.write_dl(sections[heading])


class Command(TyperCommand):
    """An option's ``rich_help_panel`` is its heading. Each line of the ``epilog`` is an example."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        entries = []
        for parameter in self.get_params(ctx):
            heading = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
            if row := parameter.get_help_record(ctx):
                entries.append((heading, row))
        _write_sections(formatter, entries)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in str(self.epilog).splitlines()))


class Group(TyperGroup):
    """A command's ``rich_help_panel`` is its heading."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        entries = []
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            first_sentence = str(command.help).split(". ")[0].rstrip(".")
            entries.append((heading, (name, f"{first_sentence}.")))
        _write_sections(formatter, sorted(entries, key=lambda entry: entry[0] == "Research"))
