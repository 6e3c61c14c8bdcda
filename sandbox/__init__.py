"""Runs untrusted Python programs in limited, contained processes. See docs/sandbox.md."""

from sandbox.pool import Limits, Outcome, Sandbox
from sandbox.worker import SandboxUnavailable

__all__ = ["Limits", "Outcome", "Sandbox", "SandboxUnavailable"]
