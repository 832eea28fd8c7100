"""Everything that a run depends on, so that it can be repeated exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...ir.backends import Backend
from ...ir.core.module import Module
from ...ir.dialects.machine import RuntimeValue
from ...ir.interpreter import Frame, Interpreter, Listener, PrecisionPolicy, Reference
from ...ir.interpreter.plan import Plans, Program, body_of
from ...ir.interpreter.precision import Precision
from ...ir.kernels.arithmetic import Arithmetic
from ...ir.numerics import Numerics
from .snapshots import Snapshots, snapshots_of


@dataclass(frozen=True)
class Setup:
    """`inputs` are on the host, and `arguments` are the same on the backend. `budget` is how many bytes of tensors may
    be kept."""

    module: Module
    function: str
    inputs: Sequence[Any]
    arguments: Sequence[RuntimeValue]
    math: Arithmetic
    precision: Precision
    policy: PrecisionPolicy
    plans: Plans
    budget: int

    @property
    def backend(self) -> Backend:
        return self.math.backend

    @property
    def numerics(self) -> Numerics:
        return self.math.numerics

    @property
    def program(self) -> Program:
        return self.snapshots.program

    @property
    def snapshots(self) -> Snapshots:
        return snapshots_of(self.plans, body_of(self.module, self.function))

    @property
    def reference(self) -> Reference:
        return Reference(self.numerics, is_unquantized=True)

    def first_frame(self) -> Frame:
        return Frame.first(self.program, self.arguments)

    def interpreter(self, policy: PrecisionPolicy, *listeners: Listener) -> Interpreter:
        return Interpreter(self.module, self.backend, policy, listeners, self.plans)
