"""What a running template can reach: read-only data, and calls that pay for their work."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import Any

from jinja2 import Template, TemplateNotFound, Undefined
from jinja2.environment import TemplateModule
from jinja2.runtime import Context, LoopContext, TemplateReference
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from tidings.templates.errors import TemplateError
from tidings.templates.filters import FILTERS, TESTS
from tidings.templates.operators import ARITHMETIC, INTERNAL, METHODS, calculate
from tidings.templates.scope import STEP, size, spend, weigh
from tidings.templates.values import MISSING, absent

_TIME_PARTS = frozenset({"year", "month", "day", "hour", "minute", "second", "days", "seconds"})


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    spend(len(numbers) * STEP)
    return list(numbers)


GLOBALS: dict[str, Any] = {"range": _range, "namespace": Namespace}


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ARITHMETIC)
    intercepted_unops = frozenset("+-")

    def __init__(self, load: Callable[[str], Template | None] = lambda name: None) -> None:
        # The optimiser would evaluate constants while compiling, outside any budget. Escaping is
        # done by the scope; autoescape only makes Jinja mark what macros return as finished.
        super().__init__(optimized=False, autoescape=True)
        self.filters = FILTERS | INTERNAL
        self.tests = dict(TESTS)
        self.globals = dict(GLOBALS)
        self._load = load

    def get_template(self, name: Any, parent: Any = None, globals: Any = None) -> Template:
        spend(20 * STEP)
        if template := self._load(name):
            return template
        raise TemplateNotFound(name)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, (dict, Mapping)):
            return obj.get(attribute, MISSING)
        if isinstance(obj, (LoopContext, Namespace, TemplateModule, TemplateReference)):
            return super().getattr(obj, attribute)
        if isinstance(obj, (date, timedelta)) and attribute in _TIME_PARTS:
            return getattr(obj, attribute, MISSING)
        if isinstance(obj, tuple) and attribute in ("grouper", "list"):
            return getattr(obj, attribute, MISSING)
        return MISSING

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(argument, str):
            return self.getattr(obj, argument)
        if isinstance(argument, int) and isinstance(obj, (list, tuple, str)):
            return obj[argument] if -len(obj) <= argument < len(obj) else MISSING
        if isinstance(argument, int) and isinstance(obj, Mapping):
            # JSON keys are always text.
            return obj.get(argument, obj.get(str(argument), MISSING))
        return MISSING

    def call(self, context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(callee, Undefined) or not callable(callee):
            raise TemplateError(
                "this cannot be called: data is read-only; use a filter, a macro or one of "
                + ", ".join(sorted(METHODS))
            )
        spend(20 * STEP + sum(map(size, args)))
        # Passing `varargs` on twice would double it without building any list.
        weigh([arg for arg in args if isinstance(arg, tuple)])
        return super().call(context, callee, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return calculate(operator, left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return MISSING if absent(arg) else calculate(operator, 0, arg)
