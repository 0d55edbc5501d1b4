"""Compiles a source for the sandbox, runs it, and says where it went wrong."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from threading import Lock
from traceback import walk_tb
from types import CodeType
from typing import Any, NamedTuple

from jinja2 import Template, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.environment import TemplateModule
from jinja2.parser import Parser
from jinja2.runtime import Context

from tidings.model.fields import suggest
from tidings.templates.errors import TemplateError
from tidings.templates.facts import facts_of, nodes_of, only
from tidings.templates.filters import FILTERS, TESTS
from tidings.templates.rewrite import Rewriter, label_of
from tidings.templates.sandbox import Sandbox
from tidings.templates.scope import MAX_OUTPUT, SCOPE, too_large
from tidings.templates.simple import surely_compiles

MAX_SOURCE = 512 * 1024

_COMPILER = Sandbox()
# Minified CSS, `@media (…){#main{…}}`, would open a comment. A raw block is passed over.
_CSS_ID = re.compile(
    r"\{%[-+]?\s*raw\b.*?(?:endraw|\Z)"
    r"|(@(?:media|supports|container|layer)\b[^{};@]*)\{(?=#[\w-][^{}]*\{(?![{%#]))",
    re.DOTALL,
)
_LONE_TAG = re.compile(r"^[ \t]*(\{%(?:(?!%\}).)*[^-+\n])%\}[ \t]*\n", re.MULTILINE)


class _Template(Template):
    def _get_default_module(self, ctx: Context | None = None) -> TemplateModule:
        # Jinja runs an imported file once and keeps the result, which would carry one
        # recipient's locale, and whatever was put in a namespace, into the next one's message.
        scope = SCOPE.get()
        key = self, scope.escape, scope.translated
        if key not in scope.modules:
            scope.modules[key] = self.make_module()
        return scope.modules[key]


class _Compiled:
    """What a source alone decides. The files that it names are found by the sandbox it runs in."""

    def __init__(
        self, tree: nodes.Template, file: str | None = None, constant: str | None = None
    ) -> None:
        every = nodes_of(tree)
        _check_calls(every)
        self.facts, self.file, self.constant = facts_of(every), file, constant
        self._form: nodes.Template | CodeType = tree
        self._making = Lock()
        # Making code is most of a config's loading, so it waits for the first use unless it could
        # fail. A file may be first used deep inside others, where little of the stack is left.
        if file or not surely_compiles(every):
            self.code()

    def code(self) -> CodeType:
        # The tree is rewritten in place, and two threads may render one template.
        with self._making:
            if isinstance(self._form, nodes.Template):
                tree = Rewriter().visit(self._form).set_environment(_COMPILER)
                self._form = _COMPILER.compile(tree, name=self.file)
            return self._form


class Program:
    def __init__(self, sandbox: Sandbox, compiled: _Compiled) -> None:
        self._sandbox, self._compiled = sandbox, compiled
        self.file, self.facts = compiled.file, compiled.facts
        # The whole output, when the source has no Jinja in it.
        self.constant = compiled.constant

    @cached_property
    def template(self) -> Template:
        return _Template.from_code(self._sandbox, self._compiled.code(), self._sandbox.globals)

    def render(self, variables: dict[str, Any]) -> str:
        """Run in the current scope. `variables` must include `GLOBALS`."""
        if self.constant is not None:
            return self.constant
        template = self.template
        try:
            text = "".join(template.root_render_func(template.new_context(variables, shared=True)))
        except Exception as error:
            raise _explained(error) from None
        if len(text) > MAX_OUTPUT:
            raise too_large()
        return text

    def evaluate(self, variables: dict[str, Any]) -> object:
        context = self.template.new_context(variables, shared=True)
        try:
            list(self.template.root_render_func(context))
        except Exception as error:
            raise _explained(error) from None
        return context.vars["result"]


def compile_template(sandbox: Sandbox, source: str, file: str | None = None) -> Program:
    return Program(sandbox, _compile_template(source, file))


# A new config version repeats nearly every source of the last.
@lru_cache(maxsize=16384)
def _compile_template(source: str, file: str | None) -> _Compiled:
    source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    with _compiling(source, file):
        constant = None if "{" in source else source.removesuffix("\n")
        if "{#" in source:
            source = _CSS_ID.sub(lambda css: css[1] + "{{ '{' }}" if css[1] else css[0], source)
        # A tag alone on its line leaves no blank line. Moving the line break into the
        # tag keeps line numbers true, and spares tags that end a line of text.
        trimmed = source if "endraw" in source else _LONE_TAG.sub("\\1\n%}", source)
        try:
            tree = _COMPILER.parse(trimmed)
        except TemplateSyntaxError:
            # But a fault at the very end of such a tag has moved down a line.
            _COMPILER.parse(source)
            raise
        return _Compiled(tree, file, constant)


def has_minified_css(source: str) -> bool:
    return any(found[1] for found in _CSS_ID.finditer(source))


def compile_value(sandbox: Sandbox, source: str) -> Program:
    with _compiling(source, None):
        parser = Parser(sandbox, source, state="variable")
        value = parser.parse_expression()
        if not parser.stream.eos:
            raise TemplateError(
                f"unexpected {parser.stream.current.value!r}; compare with ==, and join "
                "conditions with 'and' or 'or'",
                parser.stream.current.lineno,
            )
        return _giving(sandbox, value)


class Whole(NamedTuple):
    """A source that is one `{{ … }}`, whose value is wanted and not its text."""

    program: Program
    # What to call it if it is missing.
    label: str


def compile_whole(sandbox: Sandbox, source: str) -> Whole | None:
    with _compiling(source, None):
        match _COMPILER.parse(source.strip()).body if "{{" in source else ():
            case [nodes.Output(nodes=[value])] if not isinstance(value, nodes.TemplateData):
                if isinstance(value, nodes.CondExpr) and value.expr2 is None:
                    value.expr2 = nodes.Const(None)
                label = label_of(value)
                return Whole(_giving(sandbox, value), label)
    return None


def _giving(sandbox: Sandbox, value: nodes.Expr) -> Program:
    assign = nodes.Assign(nodes.Name("result", "store"), value, lineno=1)
    return Program(sandbox, _Compiled(nodes.Template([assign], lineno=1)))


def _check_calls(tree: list[nodes.Node]) -> None:
    # Jinja leaves an unknown filter inside an `if` to fail when it is reached.
    for call in only(tree, nodes.Filter, nodes.Test):
        word, known = ("filter", FILTERS) if isinstance(call, nodes.Filter) else ("test", TESTS)
        if call.name not in known:
            hint = suggest(call.name, known) or f"; use one of {', '.join(sorted(known))}"
            raise TemplateError(f"there is no {word} {call.name!r}{hint}", call.lineno)


@contextmanager
def _compiling(source: str, file: str | None) -> Iterator[None]:
    try:
        if len(source) > MAX_SOURCE:
            raise TemplateError("this is over 512 KiB; link to images instead of embedding them")
        yield
    except TemplateError as error:
        raise TemplateError(str(error), error.line, file) from None
    except TemplateSyntaxError as error:
        message = f"this is not valid Jinja: {error.message}"
        if "end of comment" in message:
            message = "{# starts a comment that no #} ends; if it is CSS or text, write { # instead"
        raise TemplateError(message, error.lineno, file) from None
    except (RecursionError, MemoryError, SyntaxError, ValueError, AssertionError, TypeError):
        message = "this cannot be compiled; nest it less deeply, and shorten long numbers"
        raise TemplateError(message, None, file) from None


def _explained(error: Exception) -> TemplateError:
    """Place an error in its source. Python's own messages quote values, so none is passed on."""
    if isinstance(error, TemplateError):
        if error.file:
            return error
        message = str(error)
    elif isinstance(error, TemplateNotFound):
        message = f"there is no file {error.name!r}; add it to the config folder"
    elif isinstance(error, RecursionError):
        message = "this nests too deeply; look for a macro or file that uses itself"
    else:
        message = (
            f"a value does not fit what is done with it ({type(error).__name__}); "
            "check the types of the values and arguments used here"
        )
    line = file = None
    for frame, number in walk_tb(error.__traceback__):
        if template := frame.f_globals.get("__jinja_template__"):
            line, file = template.get_corresponding_lineno(number), template.name
    return TemplateError(message, line, file)
