"""Runs units as Slurm job arrays, through submitit."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from bench.errors import InputError, RunError
from bench.experiments.job import Site
from bench.experiments.lab import Lab
from bench.experiments.ledger import Ledger, ledgers, slurm_queue
from bench.experiments.local import Report
from bench.experiments.units import Unit

_DEFAULTS = {"time": "60", "cpus-per-task": "1", "job-name": "shiftbench"}
_OURS = {"array", "chdir", "dependency", "error", "nodes", "ntasks", "ntasks-per-node", "output", "signal", "wrap"}
_LARGEST_ARRAY = 1000
_MOST_TIMEOUTS = 200
_LONGEST_PAUSE = 30.0
_MOST_SILENCES = 20


def sbatch_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Checked before any data is read."""
    if not importlib.util.find_spec("submitit"):
        raise InputError("--executor slurm needs submitit. Install it with: pip install 'shiftbench[slurm]'")
    if not all(map(shutil.which, ["sbatch", "srun", "squeue"])):
        raise InputError("--executor slurm: this machine has no sbatch, srun or squeue. Use the cluster's login node.")
    given = {key.lstrip("-").replace("_", "-"): value for key, value in options.items()}
    for key, value in given.items():
        if key in _OURS:
            raise InputError(f"--slurm {key}: shiftbench sets this itself; leave it out")
        if not re.fullmatch(r"[a-z][a-z-]+", key) or not str(value).isprintable():
            raise InputError(f"--slurm {key}: give a long option of sbatch on one line, such as partition=gpu")
    return _DEFAULTS | given


@dataclass(frozen=True)
class _Submission:
    site: Site
    unit: Unit
    ledger: Ledger

    def __call__(self) -> None:
        torch.set_num_threads(int(os.environ["SLURM_CPUS_PER_TASK"]))
        try:
            error = self.unit.perform(Lab(self.site), self.ledger, wait=True)
        except InputError as fault:
            self.ledger.note(self.unit.key, "failed", error := str(fault))
        if error:
            raise RunError(error)

    def checkpoint(self) -> Any:
        """submitit calls this before it requeues. All progress is in the runs folder, so the same call goes on."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def run_on_slurm(
    lab: Lab, site: Site, units: Sequence[Unit], ledger: Ledger, report: Report, options: Mapping[str, Any]
) -> None:
    """Submits everything at once, so that the grid goes on if this command does not, and then waits."""
    queue, ids, owners = slurm_queue(), dict[str, str](), dict[str, Ledger]()
    for earlier in ledgers(site.runs):
        # A job that was just cancelled is still listed, as completing.
        live = {key: name for key, name in earlier.submitted().items() if queue.get(name) not in (None, "COMPLETING")}
        ids, owners = ids | live, owners | dict.fromkeys(live, earlier)
        if queue.keys().isdisjoint(earlier.submitted().values()) and not earlier.attended():
            shutil.rmtree(earlier.folder, ignore_errors=True)
    arrays = defaultdict(list)
    for unit in units:
        if unit.key not in ids:
            arrays[unit.is_study, unit.after].append(unit)
    site, ours = replace(site, precision=lab.hardware.precision), []
    try:
        for (_, study), members in arrays.items():  # the studies come first
            after = {"dependency": f"afterany:{ids[study]}"} if study in ids else {}
            for start in range(0, len(members), _LARGEST_ARRAY):
                part = members[start : start + _LARGEST_ARRAY]
                ours += (names := _submit(site, part, ledger, {**options, **after}))
                ids |= {unit.key: name for unit, name in zip(part, names, strict=True)}
                ledger.note_slurm({key: name for key, name in ids.items() if key not in owners})
        print(
            f"Submitted {len(ours)} jobs to Slurm, in {site.precision}; {len(units) - len(ours)} were there already. "
            f"Logs are in {site.runs / 'slurm'}. Ctrl-C cancels the new ones; they outlast a closed terminal.",
            file=sys.stderr,
        )
        _wait(lab, units, ids, [ledger, *dict.fromkeys(owners.values())], report)
    except (KeyboardInterrupt, InputError):
        if ours:
            subprocess.run(["scancel", "--quiet", *ours], check=False)
        raise


def _submit(site: Site, units: Sequence[Unit], ledger: Ledger, options: Mapping[str, Any]) -> list[str]:
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError

    executor = SlurmExecutor(site.runs / "slurm", max_num_timeout=_MOST_TIMEOUTS)
    sbatch = {key.replace("-", "_"): value for key, value in options.items()} | {"requeue": True}
    executor.update_parameters(
        additional_parameters=sbatch,
        ntasks_per_node=1,
        array_parallelism=_LARGEST_ARRAY,
        stderr_to_stdout=True,
        wckey=None,
        srun_args=[f"--cpus-per-task={options['cpus-per-task']}"],  # some versions of srun do not inherit it
    )
    try:
        return [job.job_id for job in executor.submit_array([_Submission(site, unit, ledger) for unit in units])]
    except FailedJobError as error:
        raise InputError(f"sbatch refused the jobs; check --slurm. {str(error).strip()}") from None


def _wait(lab: Lab, units: Sequence[Unit], ids: Mapping[str, str], known: Sequence[Ledger], report: Report) -> None:
    waiting, started, silences = list(units), time.monotonic(), 0
    while waiting:
        time.sleep(min(1 + (time.monotonic() - started) / 30, _LONGEST_PAUSE))
        try:
            queue, silences = slurm_queue(), 0
        except RunError:  # a busy controller times out now and then
            if (silences := silences + 1) > _MOST_SILENCES:
                raise
            continue
        ended = [unit for unit in waiting if ids[unit.key] not in queue]
        waiting = [unit for unit in waiting if ids[unit.key] in queue]
        unsettled = {ledger: ledger.submitted() for ledger in known} if ended else {}
        for unit in ended:
            error = None
            if not unit.finished(lab):
                notes = [ledger.read(unit.key) for ledger in known]
                error = next((note["detail"] for note in notes if note.get("state") == "failed"), None) or (
                    f"Slurm job {ids[unit.key]} ended without a result: it was cancelled or killed, or the code or "
                    "data changed meanwhile (its log is in slurm/ in the runs folder)"
                )
            for ledger, submitted in unsettled.items():
                if unit.key in submitted:
                    ledger.note(unit.key, "failed" if error else "done", error or "")
            report(unit, error)
