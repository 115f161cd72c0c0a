"""Tells SUPReMM's CPU plugins which CPUs a job had, from linux_cgroups.job.cpu.list.

SUPReMM runs preprocessors in the order of their names, and this one must follow its own Proc*.
"""
from typing import Any, Dict, List, Optional, Set

from supremm.linuxhelpers import parsecpusallowed
from supremm.plugin import PreProcessor


class ProcWithLinuxCgroups(PreProcessor):
    name = "linux_cgroups_cpus"
    mode = "timeseries"
    # Only one, since SUPReMM cannot give a preprocessor metrics with different instances.
    requiredMetrics = ["linux_cgroups.job.cpu.list"]
    optionalMetrics: List[str] = []
    derivedMetrics: List[str] = []

    def __init__(self, job: Any) -> None:
        super().__init__(job)
        self._host = ""
        self._cpus: Optional[Set[int]] = None

    def hoststart(self, hostname: str) -> None:
        self._host = hostname
        self._cpus = None

    def process(self, timestamp: float, data: Any, description: List[Dict[int, str]]) -> bool:
        # The last list counts: a new cgroup has all the node's CPUs for a moment.
        for cpus, instance in data[0]:
            if description[0].get(int(instance), "").split("#")[0] == str(self._job.job_id):
                self._cpus = parsecpusallowed(cpus)
        return True

    def hostend(self) -> None:
        if self._cpus is None:
            return
        found = self._job.getdata("proc") or {"cpusallowed": {}}
        found["cpusallowed"][self._host] = sorted(self._cpus)
        self._job.adddata("proc", found)

    def results(self) -> None:
        return None
