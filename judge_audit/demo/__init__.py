"""A simulated panel, and the loop run on it."""

from judge_audit.demo.loop import Demo, run_demo

__all__ = ["Demo", "run_demo"]
