"""Runs untrusted Python programs in limited, contained processes. See docs/sandbox.md."""

from sandbox.interpreter import CellOutcome, Interpreter
from sandbox.pool import DEFAULT_WORKERS, Limits, Outcome, Sandbox
from sandbox.worker import SandboxUnavailable

__all__ = ["DEFAULT_WORKERS", "CellOutcome", "Interpreter", "Limits", "Outcome", "Sandbox", "SandboxUnavailable"]
