"""The reference's two directives. Both read the package itself, so no command or public name can be missing."""

import inspect

import typer
from sphinx.util.docutils import SphinxDirective

import ommatid
from ommatid.cli import app


def help_pages(command, name, parent=None):
    """The name and the ``--help`` of a command, and of all below it."""
    context = command.make_context(name, [], parent=parent, resilient_parsing=True, terminal_width=84)
    yield context.command_path, command.get_help(context)
    for own, below in getattr(command, "commands", {}).items():
        yield from help_pages(below, own, context)


class Commands(SphinxDirective):
    def run(self):
        pages = help_pages(typer.main.get_command(app), "ommatid")
        text = "\n".join(f"## {name}\n\n```text\n{page}\n```\n" for name, page in pages)
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def entries(module, seen):
    """Autodoc's directive for each public name. One that several modules offer stands under the first."""
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.ismodule(member) or id(member) in seen:
            continue
        seen.add(id(member))
        path = f"{module.__name__}.{name}"
        if inspect.isclass(member):
            yield f".. autoclass:: {path}\n   :members:\n"
        elif callable(member):
            yield f".. autofunction:: {path}\n"
        else:
            yield f".. py:data:: {path}\n\n   {', '.join(f'``{item}``' for item in member)}\n"


class PublicNames(SphinxDirective):
    def run(self):
        modules = [ommatid, *(own for name in ommatid.__all__ if inspect.ismodule(own := getattr(ommatid, name)))]
        seen = set()
        sections = []
        for module in modules:
            directives = "\n".join(entries(module, seen))
            summary = module.__doc__.splitlines()[0]
            sections.append(f"## {module.__name__}\n\n{summary}\n\n```{{eval-rst}}\n{directives}```\n")
        return self.parse_text_to_nodes("\n".join(sections), allow_section_headings=True)


def setup(sphinx):
    sphinx.add_directive("commands", Commands)
    sphinx.add_directive("public-names", PublicNames)
    return {"parallel_read_safe": True}
