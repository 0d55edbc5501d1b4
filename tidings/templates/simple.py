"""Which parsed sources are so simple that neither Jinja nor Python could refuse to compile them."""

from collections.abc import Sequence

from jinja2 import nodes

_LEAVES_AND_LISTS = {nodes.Template, nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const}
_NESTING = {
    *(nodes.If, nodes.For, nodes.Assign, nodes.CondExpr, nodes.Getattr, nodes.Getitem),
    *(nodes.Filter, nodes.Test, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
    *(nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.Neg, nodes.Concat, nodes.List),
}
# Python nests 200 brackets, of which a node opens up to three, and 20 loops.
_MOST_NESTING, _MOST_LOOPS = 50, 5


def surely_compiles(tree: Sequence[nodes.Node]) -> bool:
    kinds = [type(each) for each in tree if type(each) not in _LEAVES_AND_LISTS]
    return (
        len(kinds) <= _MOST_NESTING
        and kinds.count(nodes.For) <= _MOST_LOOPS
        and _NESTING.issuperset(kinds)
        and all(map(_is_simple, tree))
    )


def _is_simple(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Name):
        return node.name.isascii() and (node.ctx == "load" or node.name != "loop")
    if isinstance(node, nodes.Const):
        return not isinstance(node.value, int) or node.value < 2**64
    return not isinstance(node, nodes.Compare) or len(node.ops) == 1
