"""A rule's condition, evaluated on a whole batch by simpleeval with numpy's operators.

A test on a missing number is neither true nor false, as in SQL, and such a row does not match.
"""

import ast
import difflib
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from simpleeval import InvalidExpression, SimpleEval

from models.arrays import Flags, Matrix
from models.errors import UserError
from models.features import feature_names
from models.schema import Schema
from models.texts import category_texts
from models.tokens import is_card_number, masked
from models.transactions import Transactions

Column = Callable[[Transactions, Matrix], Any]
RAW_CARD = "That looks like a real card number. Write its token, from `fraudstream token`."
# In this order, `and` is the least, `or` the greatest, and `not` the mirror image.
_FALSE, _UNKNOWN, _TRUE = np.int8(0), np.int8(1), np.int8(2)
_NUMBER, _TEXT, _TEST, _LIST = "a number", "a text", "a test", "a list"
_SYNTAX = (ast.Name, ast.UnaryOp, ast.BinOp)
MAX_DEPTH = 50


def columns_of(schema: Schema) -> dict[str, Column]:
    """What a condition can name. A transaction's own column hides a feature of the same name."""
    found: dict[str, Column] = {"id": lambda batch, _: batch.id}
    for i, name in enumerate(feature_names(schema)):
        found[name] = partial(lambda i, _, features: features[:, i], i)
    if schema.card:
        found["card"] = found[schema.card] = lambda batch, _: batch.card
    if schema.merchant:
        found["merchant"] = found[schema.merchant] = lambda batch, _: batch.merchant
    if schema.amount:
        found["amount"] = lambda batch, _: batch.amount(schema)
    for i, name in enumerate(schema.numeric):
        found[name] = partial(lambda i, batch, _: batch.numeric[:, i], i)
    for i, name in enumerate(schema.categorical):
        found[name] = partial(lambda i, batch, _: batch.categorical[:, i], i)
    return found


class Condition:
    """Every mistake shows here, on an empty batch: none depends on the values."""

    def __init__(self, text: str, schema: Schema) -> None:
        self._text, self._columns = text, columns_of(schema)
        self._lists: dict[ast.AST, Any] = {}
        self._evaluator = evaluator = SimpleEval(
            operators={
                ast.Not: lambda test: _TRUE - _need(_TEST, test),
                ast.USub: lambda number: -_need(_NUMBER, number),
                ast.Add: partial(_calculate, np.add),
                ast.Sub: partial(_calculate, np.subtract),
                ast.Mult: partial(_calculate, np.multiply),
                ast.Div: partial(_calculate, np.divide),
                ast.Mod: partial(_calculate, np.mod),
            },
            functions={
                "field": self._column,
                "missing": _missing,
                "abs": lambda number: abs(_need(_NUMBER, number)),
            },
            names=lambda node: self._column(node.id),
        )
        evaluator.nodes = {node: evaluator.nodes[node] for node in (*_SYNTAX, ast.Call)} | {
            ast.Constant: _constant,
            ast.BoolOp: self._join,
            ast.Compare: self._compare,
            **dict.fromkeys((ast.List, ast.Tuple, ast.Set), self._list),
        }
        texts, numbers = np.empty(0, object), np.empty(0)
        own = np.empty((0, len(schema.numeric))), np.empty((0, len(schema.categorical)), object)
        try:
            self._tree = ast.parse(f"(\n{text}\n)", mode="eval").body
            if _depth(self._tree) > MAX_DEPTH:
                raise RecursionError
            self(
                Transactions(texts, numbers, texts, texts, *own),
                np.empty((0, len(feature_names(schema))), np.float32),
            )
        except SyntaxError as error:
            raise UserError(f"The condition cannot be read: {error.msg}.") from None
        except (InvalidExpression, TypeError, ValueError, OverflowError) as error:
            problem = masked(str(error)).removeprefix("Sorry, ").rstrip(".")
            raise UserError(f"The condition cannot be used: {problem}.") from None
        except (RecursionError, MemoryError):
            raise UserError("The condition is nested too deeply.") from None

    def __call__(self, batch: Transactions, features: Matrix) -> Flags:
        self._batch = batch, features
        with np.errstate(all="ignore"):
            truth = _need(_TEST, self._evaluate(self._tree))
        return np.broadcast_to(truth == _TRUE, len(batch))

    def _evaluate(self, node: ast.expr) -> Any:
        return self._evaluator.eval(self._text, node)

    def _column(self, name: str) -> Any:
        if name not in self._columns:
            [near] = difflib.get_close_matches(name, self._columns, 1, 0)
            raise UserError(
                f"There is no field `{masked(name)}`. The nearest is `{near}`. Text needs quotes."
            )
        return self._columns[name](*self._batch)

    def _join(self, node: ast.BoolOp) -> Any:
        tests = (_need(_TEST, self._evaluate(value)) for value in node.values)
        return reduce(np.minimum if isinstance(node.op, ast.And) else np.maximum, tests)

    def _compare(self, node: ast.Compare) -> Any:
        sides = [self._evaluate(side) for side in (node.left, *node.comparators)]
        if any(isinstance(side, np.ndarray) and side is self._batch[0].card for side in sides):
            for side in (side for side in sides if not len(self._batch[0])):
                values = side.values if isinstance(side, _Choices) else [side]
                if any(isinstance(value, str) and is_card_number(value) for value in values):
                    raise UserError(RAW_CARD)
        return reduce(np.minimum, map(_test, map(type, node.ops), sides, sides[1:]))

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> "_Choices":
        if node not in self._lists:
            self._lists[node] = _Choices([self._evaluate(item) for item in node.elts])
        choices: _Choices = self._lists[node]
        return choices


class _Choices:
    def __init__(self, values: list[Any]) -> None:
        if any(isinstance(value, np.ndarray) for value in values):
            raise UserError("A list holds numbers or quoted texts, and no fields.")
        self.kinds, self.values = set(map(_kind, values)), frozenset(values)

    def hold(self, column: Any) -> Any:
        if self.kinds - {_kind(column)}:
            raise UserError(f"Each item of the list must be {_kind(column)}, like the field.")
        if _kind(column) == _NUMBER:
            return np.isin(column, np.array(list(self.values), np.asarray(column).dtype))
        return np.fromiter(map(self.values.__contains__, np.atleast_1d(column).tolist()), bool)


_EQUALITIES = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


def _test(kind: Any, left: Any, right: Any) -> Any:
    if _kind(left) not in (_NUMBER, _TEXT):
        raise UserError(f"Only numbers and texts can be compared, and this is {_kind(left)}.")
    if kind in (ast.In, ast.NotIn):
        holds, right = _need(_LIST, right).hold(left) ^ (kind is ast.NotIn), left
    elif kind in _EQUALITIES:
        holds = _EQUALITIES[kind](left, _need(_kind(left), right))
    elif kind in _ORDERS:
        holds = _ORDERS[kind](_need(_NUMBER, left), _need(_NUMBER, right))
    else:
        raise UserError("Write == or missing(field) in place of `is`.")
    truth = np.where(holds, _TRUE, _FALSE)
    if _kind(left) == _TEXT:
        return truth
    return np.where(np.isnan(left) | np.isnan(right), _UNKNOWN, truth)


def _depth(node: ast.AST) -> int:
    return 1 + max(map(_depth, ast.iter_child_nodes(node)), default=0)


def _missing(value: Any) -> Any:
    absent = value == "" if _kind(value) == _TEXT else np.isnan(_need(_NUMBER, value))
    return np.where(absent, _TRUE, _FALSE)


def _calculate(operation: np.ufunc, left: Any, right: Any) -> Any:
    return operation(_need(_NUMBER, left), _need(_NUMBER, right))


def _constant(node: ast.Constant) -> str | float:
    if isinstance(node.value, str):
        # Transactions' texts have one spelling, so another would silently never match.
        return category_texts([node.value])[0]
    if isinstance(node.value, int | float):
        return float(node.value)
    raise UserError("A value is a number or a quoted text. To find none, write missing(field).")


def _kind(value: Any) -> str:
    if isinstance(value, _Choices):
        return _LIST
    return {"f": _NUMBER, "i": _TEST}.get(np.asarray(value).dtype.kind, _TEXT)


def _need(kind: str, value: Any) -> Any:
    if _kind(value) != kind:
        raise UserError(f"The condition has {_kind(value)} where it needs {kind}.")
    return value
