"""Loads every method and tries it on every task, for `bench list`."""

from collections.abc import Mapping
from typing import Any

from bench.experiments.job import Site
from bench.experiments.lab import Lab
from bench.plugins.registry import BUILT_IN, Registry
from bench.taskfile.task import Task

Row = dict[str, Any]


class Survey:
    def __init__(self, tasks: Mapping[str, Task]):
        self._lab, self._faults = Lab(Site()), False
        registry = self._lab.registry
        self.rows: list[Row] = [self._method(name) for name in registry.methods]
        methods = list(registry.methods)  # a task may add its own from a file
        self.rows += [self._pair(name, task, method) for name, task in tasks.items() for method in methods]
        self.rows += [{"type": "broken", "origin": origin, "reason": why} for origin, why in registry.broken.items()]

    @property
    def only_built_in(self) -> bool:
        """Whether the rows follow from our own code and the tasks alone. A plugin may depend on anything."""
        registry = self._lab.registry
        plugins = set(registry.origins.values()) != {BUILT_IN} or registry.backbones != Registry().backbones
        return not (plugins or registry.broken or self._faults)

    def _method(self, name: str) -> Row:
        method = self._lab.registry.methods[name]
        return {
            "type": "method",
            "method": name,
            "variants": ", ".join(method.variants),
            "description": (method.__doc__ or "").strip().partition("\n")[0],
            "citation": method.citation,
            "origin": self._lab.registry.origins[name],
        }

    def _pair(self, name: str, task: Task, method: str) -> Row:
        try:
            reasons = [self._lab.chain(task, method, cell, {}).why_meaningless() for cell in task.cells()]
        except Exception as error:  # a broken plugin disables only itself
            reasons, self._faults = [f"it fails: {error}"], True
        reason = reasons[0] if all(reasons) else None
        return {"type": "pair", "task": name, "method": method, "runs": reason is None, "reason": reason}
