"""A job's own CPU time, as shares of the time of its CPUs. Others' work on them does not count."""
from typing import Any, Dict, List

from supremm.errors import ProcessingError
from supremm.plugin import Plugin
from supremm.plugins.LinuxCgroupsMemory import value_of_job
from supremm.statistics import calculate_stats

LEAVES = ["cpu.usage", "cpu.system", "cpu.count", "info.elapsed", "info.suspended"]


class LinuxCgroupsCpu(Plugin):
    name = "job_cpu"
    mode = "all"
    requiredMetrics = ["linux_cgroups.job." + leaf for leaf in LEAVES]
    # SUPReMM stops at a sample that has no value at all, and this has one on an idle node.
    optionalMetrics = ["linux_cgroups.node.jobs.count"]
    derivedMetrics: List[str] = []

    def __init__(self, job: Any) -> None:
        super().__init__(job)
        self._last: Dict[int, Dict[str, float]] = {}

    def process(self, nodemeta: Any, timestamp: float, data: Any, description: Any) -> bool:
        # The counters start with the job, so the last sample has all that is needed.
        for i, leaf in enumerate(LEAVES):
            value = value_of_job(self._job, data[i], description[i][1])
            if value is not None:
                self._last.setdefault(nodemeta.nodeindex, {})[leaf] = value
        return True

    def results(self) -> Dict[str, Any]:
        shares: Dict[str, List[float]] = {"user": [], "system": [], "idle": []}
        cpus = 0
        for last in self._last.values():
            elapsed_ns = last.get("info.elapsed", 0) - last.get("info.suspended", 0)
            usable_ns = last.get("cpu.count", 0) * elapsed_ns
            if usable_ns > 0 and "cpu.usage" in last and "cpu.system" in last:
                cpus += int(last["cpu.count"])
                shares["user"].append(max(last["cpu.usage"] - last["cpu.system"], 0) / usable_ns)
                shares["system"].append(last["cpu.system"] / usable_ns)
                shares["idle"].append(max(1 - last["cpu.usage"] / usable_ns, 0))
        if len(shares["idle"]) != self._job.nodecount:
            return {"error": ProcessingError.INSUFFICIENT_HOSTDATA}
        result = {mode: calculate_stats(values) for mode, values in shares.items()}
        return {**result, "all": {"cnt": cpus}}
