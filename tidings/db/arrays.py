"""Many rows as one statement's parameters: an array for each column."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import JSON, Table
from sqlalchemy.dialects import postgresql

from tidings.model import documents

_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]


class Arrays:
    """Formats as `unnest(…) AS given(…)`, typed like the table's columns of those names."""

    def __init__(self, table: Table, names: str, *, prefix: str = "", **more_types: str) -> None:
        """`prefix` goes before the parameters' names, where one statement has two sets of rows."""
        columns = [table.c[name] for name in names.split()]
        types = {c.name: c.type.compile(_DIALECT).partition(" COLLATE")[0] for c in columns}
        self._types = types | more_types
        self._params = {prefix + name: type for name, type in self._types.items()}
        self._json = [prefix + each.name for each in columns if isinstance(each.type, JSON)]
        self._getter = attrgetter(*self._types)
        self.names = ", ".join(self._types)

    def __str__(self) -> str:
        arrays = ", ".join(f"CAST(:{name} AS {type}[])" for name, type in self._params.items())
        return f"unnest({arrays}) AS given({self.names})"

    def assignments(self, source: str = "given", *, skip: int = 1) -> str:
        """A SET list for all but the first `skip` columns, which are the key."""
        return ", ".join(f"{name} = {source}.{name}" for name in list(self._types)[skip:])

    def rows(self, rows: Iterable[Sequence[Any]]) -> dict[str, Any]:
        columns = list(zip(*rows, strict=True)) or [()] * len(self._params)
        params: dict[str, Any] = dict(zip(self._params, columns, strict=True))
        for name in self._json:
            params[name] = [None if v is None else documents.dump(v) for v in params[name]]
        return params

    def objects(self, objects: Iterable[object]) -> dict[str, Any]:
        """The same, from attributes named like the columns."""
        return self.rows(map(self._getter, objects))


class FoldedArrays(Arrays):
    """For wide rows on the hot path, where most columns are the same all through a batch.

    Such a column travels as one value. Encoding array elements is most of a write's cost here.
    """

    def __str__(self) -> str:
        (key, _), *rest = zip(self._types, self._params, strict=True)
        columns = ", ".join(
            f"coalesce({name}, CAST(:every_{param} AS {self._types[name]})) AS {name}"
            for name, param in rest
        )
        # unnest pads shorter arrays with nulls.
        return f"(SELECT {key}, {columns} FROM {super().__str__()}) AS given"

    def rows(self, rows: Iterable[Sequence[Any]]) -> dict[str, Any]:
        params = super().rows(rows)
        for name, values in list(params.items())[1:]:
            same = values and values[0] == values[-1] and values.count(values[0]) == len(values)
            params[f"every_{name}"], params[name] = (values[0], ()) if same else (None, values)
        return params
