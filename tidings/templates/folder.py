"""The config folder's templates, each compiled once, and the faults in them."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources

from jinja2 import Template

from tidings.model.fields import suggest
from tidings.templates.direction import reads_from_right
from tidings.templates.errors import TemplateError, TemplateProblem
from tidings.templates.facts import unknown_field
from tidings.templates.program import Program, Whole, compile_template, compile_whole
from tidings.templates.sandbox import Sandbox
from tidings.templates.variants import DEFAULT_LAYOUT, Source

VARIABLES = frozenset(
    {"event", "data", "recipient", "tenant", "count", "events", "steps"}
    | {"actor", "actors", "actor_count", "direct"}
    | {"unsubscribe_url", "preferences_url", "action_url"}
)
_SETTING = re.compile(r"\$\{[A-Za-z_][A-Za-z0-9_]*\}")


@cache
def _default_layout() -> str:
    return resources.files(__package__).joinpath("defaults/email.html").read_text("utf-8")


class Folder:
    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._sandbox = Sandbox(self._template)
        self._by_name: dict[str, Program] = {}
        self._by_text: dict[str, Program] = {}
        self._wholes: dict[str, Whole | None] = {}
        self._from_right: dict[str, bool | None] = {}

    def program(self, source: Source) -> Program:
        if source.is_file:
            if program := self._file(source.text):
                return program
            raise TemplateError(self._no_file(source.text))
        if source.text not in self._by_text:
            self._by_text[source.text] = compile_template(self._sandbox, source.text)
        return self._by_text[source.text]

    def whole(self, source: Source) -> Whole | None:
        if source.text not in self._wholes:
            self._wholes[source.text] = compile_whole(self._sandbox, source.text)
        return self._wholes[source.text]

    def _file(self, name: str) -> Program | None:
        if name not in self._by_name:
            given = name.replace("\\", "/").removeprefix("./")
            path = next((p for p in (given, f"templates/{given}") if p in self._files), None)
            if path is None and name != DEFAULT_LAYOUT:
                return None
            text = _default_layout() if path is None else self._files[path]
            self._by_name[name] = compile_template(self._sandbox, text, path or name)
        return self._by_name[name]

    def _template(self, name: str) -> Template | None:
        program = self._file(name)
        return program.template if program else None

    def _no_file(self, name: str) -> str:
        known = [path.removeprefix("templates/") for path in self._files] + [DEFAULT_LAYOUT]
        hint = suggest(name, known) or "; add it to the config folder or its templates/ folder"
        return f"there is no file {name!r}{hint}"

    def reach(self, source: Source) -> tuple[list[Program], list[TemplateError]]:
        """The field's program and every file that it uses, and what cannot be compiled."""
        programs: list[Program] = []
        errors: list[TemplateError] = []

        def visit(program: Program, trail: tuple[str | None, ...]) -> None:
            programs.append(program)
            trail = (*trail, program.file)
            for name, line in program.facts.files.items():
                try:
                    used = self._file(name)
                except TemplateError as error:
                    errors.append(error)
                    continue
                if used is None:
                    if name not in program.facts.optional_files:
                        errors.append(TemplateError(self._no_file(name), line, trail[-1]))
                elif used.file in trail or len(trail) > 50:
                    message = f"{name!r} ends up using itself; take it out of the circle"
                    errors.append(TemplateError(message, line, trail[-1]))
                elif not any(used is each for each in programs):
                    visit(used, trail)

        try:
            visit(self.program(source), ())
        except TemplateError as error:
            errors.append(error)
        return programs, errors

    def reads_from_right(self, source: Source) -> bool | None:
        """By the words that the field and its files have of their own, if they have any."""
        if source.text not in self._from_right:
            pieces = (text for each in self.reach(source)[0] for _, text in each.facts.wording)
            self._from_right[source.text] = reads_from_right(" ".join(pieces))
        return self._from_right[source.text]

    def problems(self, source: Source) -> Iterator[TemplateProblem]:
        programs, errors = self.reach(source)
        for error in errors:
            yield TemplateProblem(source.path, error.file, error.line, str(error))
        # A partial sees the variables of the file that includes it.
        known = VARIABLES.union(*(program.facts.defines for program in programs))
        if source.path[-1] in ("html", "html_file", "layout"):
            known |= {"message"}
        for program in programs:
            for name, line in program.facts.reads.items():
                if name not in known:
                    hint = suggest(name, known) or f"; did you mean 'data.{name}'?"
                    message = f"there is no variable {name!r}{hint}"
                    yield TemplateProblem(source.path, program.file, line, message)

    def warnings(self, source: Source) -> Iterator[TemplateProblem]:
        programs = self.reach(source)[0]
        redefined = {name for program in programs for name in program.facts.defines}
        for program in programs:
            file = program.file
            for (variable, field), line in program.facts.fields.items():
                if variable not in redefined and (message := unknown_field(variable, field)):
                    yield TemplateProblem(source.path, file, line, message)
            for first, text in program.facts.wording:
                for found in _SETTING.finditer(text):
                    message = (
                        f"{found[0]} is sent as typed, since templates do not read "
                        "the environment; write the value here, or send it in the event's data"
                    )
                    line = first + text.count("\n", 0, found.start())
                    yield TemplateProblem(source.path, file, line, message)
