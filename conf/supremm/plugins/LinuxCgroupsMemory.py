"""A job's own memory, under the name and in the form of SUPReMM's CgroupMemory."""
from typing import Any, Dict, List, Optional

from supremm.errors import ProcessingError
from supremm.plugin import Plugin
from supremm.statistics import RollingStats, calculate_stats


def value_of_job(job: Any, values: Any, names: List[str]) -> Optional[float]:
    """A requeued job is 4711#2, and its newest attempt is listed last."""
    own = [value for value, name in zip(values, names) if name.split("#")[0] == str(job.job_id)]
    return float(own[-1]) if own else None


class LinuxCgroupsMemory(Plugin):
    name = "process_memory"
    mode = "all"
    requiredMetrics = ["linux_cgroups.job.memory.usage", "linux_cgroups.job.memory.limit"]
    # SUPReMM stops at a sample that has no value at all, and this has one on an idle node.
    optionalMetrics = ["linux_cgroups.node.jobs.count"]
    derivedMetrics: List[str] = []

    def __init__(self, job: Any) -> None:
        super().__init__(job)
        self._usage: Dict[int, RollingStats] = {}
        self._limits: Dict[int, float] = {}

    def process(self, nodemeta: Any, timestamp: float, data: Any, description: Any) -> bool:
        usage, limit = (value_of_job(self._job, data[i], description[i][1]) for i in range(2))
        if usage is not None:
            self._usage.setdefault(nodemeta.nodeindex, RollingStats()).append(usage)
        if limit is not None:
            self._limits[nodemeta.nodeindex] = limit
        return True

    def results(self) -> Dict[str, Any]:
        if len(self._usage) != self._job.nodecount:
            return {"error": ProcessingError.INSUFFICIENT_HOSTDATA}
        figures = {"avg": {node: usage.mean() for node, usage in self._usage.items()},
                   "max": {node: usage.max for node, usage in self._usage.items()}}
        result = {"usage": {kind: calculate_stats(list(by_node.values()))
                            for kind, by_node in figures.items()}}
        if all(self._limits.get(node) for node in self._usage):
            result["limit"] = calculate_stats([self._limits[node] for node in self._usage])
            result["usageratio"] = {
                kind: calculate_stats([used / self._limits[node] for node, used in by_node.items()])
                for kind, by_node in figures.items()}
        return result
