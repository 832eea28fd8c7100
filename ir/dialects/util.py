"""IREE's functions, which it makes out of `func`'s. One with tied results is kept verbatim."""

from ..syntax.forms import PARTLY_KNOWN
from .base import Dialect
from .families import TERMINATOR_SYNTAX
from .func import CALL_SYNTAX, Call, Func, FunctionForm, Return

util = Dialect("util")
util.row("func", Func, FunctionForm())
util.row("call", Call, CALL_SYNTAX)
util.row("return", Return, TERMINATOR_SYNTAX, parents=("util.func", "util.initializer"))
PARTLY_KNOWN.update(("util.func", "util.call"))
