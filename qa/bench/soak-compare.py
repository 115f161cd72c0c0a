"""Compares the soak's central ledger with Slurm's list of completed jobs, and with what they burnt.

Usage: soak-compare.py FOLDER    (what soak.sh leaves in $BENCH_KEEP)
Prints the figures and each discrepancy. The status is 1 if there is any.
"""

import json
import math
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Optional

Record = dict[str, Any]
SLOWDOWN = int(os.environ.get("QA_SLOWDOWN", "1"))
# What slurmstepd, srun and the shell may add to the CPU time of a task: under emulation, seconds.
OVERHEAD_NS = 100_000_000 if SLOWDOWN == 1 else 20_000_000_000
# The kernel dates a cgroup by its coarse clock.
TICK_S = 0.01
# The agent notes once a second that it runs, and Slurm's own times are cut to the second.
SLACK_S = 1.1 * SLOWDOWN


class Unit(NamedTuple):
    """An attempt of a job, or with `step`, a step of one."""

    job: str
    attempt: int
    step: Optional[str] = None

    def __str__(self) -> str:
        step = f", step {self.step}" if self.step else ""
        return f"job {self.job}, attempt {self.attempt}{step}"


class Task(NamedTuple):
    """It surely ran from `began` to `ended`. One that was cut off burnt less than it meant to."""

    began: float
    ended: float
    least_ns: int
    most_ns: int


def seconds(time: str) -> float:
    return datetime.fromisoformat(time.rstrip("Z") + "+00:00").timestamp()


def read_words(file: Path) -> list[list[str]]:
    return [line.split() for line in file.read_text().splitlines()]


def read_ledger(root: Path, name: str = "*-jobs.jsonl") -> list[Record]:
    files = sorted(root.glob(f"*/*/*/{name}"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def read_attempts(completed: Path) -> dict[Unit, dict[str, str]]:
    """Slurm writes a line at each requeue too, and for a job that was cancelled in the queue."""
    attempts, counts = {}, Counter[str]()
    for line in completed.read_text().splitlines():
        facts = dict(re.findall(r"(\w+)=(\S*)", line))
        counts[facts["JobId"]] += 1
        if facts["NodeList"] not in ("", "(null)"):
            attempts[Unit(facts["JobId"], counts[facts["JobId"]])] = facts
    return attempts


def read_tasks(work: Path) -> dict[Unit, Task]:
    tasks = {}
    for file in work.iterdir():
        job, attempt, step = file.name.split(".")
        said = re.match(r"began (\S+) (\d+)\n(?:(\d+)\n)?(?:ended (\S+))?", file.read_text())
        if said:
            began, meant_ms, burnt_ns, ended = said.groups()
            most_ns = int(burnt_ns or int(meant_ms) * 10**6)
            tasks[Unit(job, int(attempt), step)] = Task(
                float(began), float(ended or began), int(burnt_ns or 0), most_ns
            )
    return tasks


class Comparison:
    def __init__(self, folder: Path) -> None:
        self.central = folder / "central"
        self.ledger = read_ledger(self.central)
        imported = read_ledger(self.central, "scheduler.jsonl")
        self.imported = {record["job"] for record in imported if record["type"] == "scheduler_job"}
        self.spooled = read_ledger(folder / "spool")
        self.attempts = read_attempts(folder / "completed")
        self.kills = read_words(folder / "kills")
        self.hooked = {Unit(job, int(attempt)) for job, attempt in read_words(folder / "prologs")}
        step_lines = re.findall(r"^\[(\S+)\] \[(\d+)\.", (folder / "slurmd.log").read_text(), re.M)
        self.launched = {self.attempt_at(job, seconds(time)) for time, job in step_lines}
        gaps = (record for record in self.ledger if record.get("mark") == "gap")
        self.gaps = [(seconds(gap["start"]), seconds(gap["end"])) for gap in gaps]
        self.outcomes = Counter[tuple[str, str]]()
        self.excess_ns: list[int] = []
        self.tasks: dict[Unit, list[Task]] = defaultdict(list)
        for unit, task in read_tasks(folder / "work").items():
            self.tasks[unit].append(task)
            self.tasks[unit._replace(step=None)].append(task)
        self.records: dict[Unit, list[Record]] = defaultdict(list)
        for record in self.ledger:
            if record["type"] != "mark":
                attempt = self.attempt_at(record["job"], seconds(record["start"]) + TICK_S)
                self.records[attempt._replace(step=record.get("step"))].append(record)

    def attempt_at(self, job: str, time: float) -> Unit:
        attempt = 0
        while facts := self.attempts.get(Unit(job, attempt + 1)):
            if seconds(facts["StartTime"]) > time:
                break
            attempt += 1
        return Unit(job, attempt)

    def in_gap(self, first: float, last: float) -> bool:
        """The ledger's times are cut to the millisecond."""
        return any(start <= first and last <= end + 0.001 for start, end in self.gaps)

    def ended_in_gap(self, unit: Unit, seen_to_end: float = math.inf) -> bool:
        """It ended after its last task, and no later than just after Slurm's end of it."""
        facts = self.attempts[unit._replace(step=None)]
        # These two steps last as long as their job.
        whole = unit._replace(step=None) if unit.step in ("batch", "extern") else unit
        tasks = self.tasks.get(whole, [])
        first = max((task.ended for task in tasks), default=seconds(facts["StartTime"]))
        last = seconds(facts["EndTime"]) + 2 * SLACK_S
        ran_to_its_end = whole.step or facts["JobState"] in ("COMPLETED", "FAILED")
        if tasks and ran_to_its_end and all(task.ended > task.began for task in tasks):
            last = min(last, first + SLACK_S)
        return self.in_gap(min(last, seen_to_end), first)

    def is_excused(self, unit: Unit) -> bool:
        """A job that the agent has listed gets a record, so only one within a gap may have none."""
        if unit.step:
            return self.ended_in_gap(unit)
        if tasks := self.tasks.get(unit):
            return self.in_gap(min(task.began for task in tasks), max(task.ended for task in tasks))
        # It was cancelled before its script ran.
        facts = self.attempts[unit]
        return self.in_gap(seconds(facts["EndTime"]) + 1, seconds(facts["StartTime"]))

    def check_delivery(self) -> Iterator[str]:
        delivered = Counter(record["record_id"] for record in self.ledger)
        yield from (f"{id} is there {count} times" for id, count in delivered.items() if count > 1)
        for record in self.spooled:
            if record["record_id"] not in delivered:
                yield f"{record['record_id']} was not delivered"

    def check_kills(self) -> Iterator[str]:
        kills = [kill for kill in self.kills if kill[2] != "recorder"]
        for began, ended, part, signal in kills:
            if not self.in_gap(float(ended), float(began)):
                yield f"no gap mark tells of the {signal} to {part} at {began}"
        for start, _ in self.gaps:
            if not any(float(kill[0]) - SLACK_S <= start <= float(kill[1]) for kill in kills):
                yield f"the gap from {start} begins with no outage of the agent"

    def check_import(self) -> Iterator[str]:
        for job in sorted({unit.job for unit in self.attempts} - self.imported):
            yield f"job {job} was not imported"

    def check_facts(self, unit: Unit, record: Record, facts: dict[str, str]) -> Iterator[str]:
        user, uid = facts["UserId"].rstrip(")").split("(")
        wanted: Record = {"user": user, "uid": int(uid)}
        if "attempt" in record or unit._replace(step=None) in self.hooked:
            wanted.update(attempt=unit.attempt, cluster="test")
        if unit in self.hooked:
            wanted.update(account=facts["Account"], account_source="hook")
        if "exit_code" in record and facts["JobState"] in ("COMPLETED", "FAILED"):
            wanted["exit_code"] = int(facts["ExitCode"].split(":")[0])
        for key, value in wanted.items():
            if record.get(key) != value:
                yield f"{key} is {record.get(key)}, not {value}"
        seen_to_end = seconds(record["end"]) if record["end_reason"] == "missed" else math.inf
        if not record["complete"] and not self.ended_in_gap(unit, seen_to_end):
            yield "it ended while the agent ran, and is incomplete"

    def check_cpu(self, unit: Unit, record: Record) -> Iterator[str]:
        tasks, cpu_ns = self.tasks.get(unit, []), record.get("cpu_ns")
        least_ns = sum(task.least_ns for task in tasks) if record["complete"] else 0
        # A job's script, and so its batch step, pays for each srun.
        siblings = self.tasks.get(unit._replace(step=None), [])
        helpers = len(siblings) if unit.step in (None, "batch") else 0
        most_ns = sum(task.most_ns for task in tasks) + (1 + helpers) * OVERHEAD_NS
        if cpu_ns is None:
            if least_ns:
                yield "complete, but without CPU time"
        elif not least_ns <= cpu_ns <= most_ns:
            yield f"its CPU time, {cpu_ns} ns, is not from {least_ns} to {most_ns}"
        elif least_ns and unit.step not in (None, "batch"):
            self.excess_ns.append(cpu_ns - least_ns)

    def check_archive(self, record: Record) -> Iterator[str]:
        if "archive" not in record or not (self.central / (record["archive"] + ".index")).exists():
            yield "it has no archive"
        elif record["complete"] and "cpu_ns" in record:
            archive = str(self.central / record["archive"])
            command = ["pmdumplog", archive, "linux_cgroups.job.cpu.usage"]
            dump = subprocess.run(command, capture_output=True, text=True).stdout
            values = re.findall(r" value (\d+)", dump)
            if values[-1:] != [str(record["cpu_ns"])]:
                yield "its archive does not end with its CPU time"

    def check_unit(self, unit: Unit) -> Iterator[str]:
        kind, records = "steps" if unit.step else "attempts", self.records.get(unit, [])
        facts = self.attempts.get(unit._replace(step=None))
        if facts is None:
            yield "Slurm does not know it"
        elif not records and unit not in self.tasks and unit not in self.launched:
            self.outcomes[kind, "never launched"] += 1
        elif not records and self.is_excused(unit):
            self.outcomes[kind, "missing under a mark"] += 1
        elif not records:
            yield "missing, and no mark covers its time"
        elif len(records) > 1:
            yield f"{len(records)} records"
        else:
            outcome = "complete" if records[0]["complete"] else records[0]["end_reason"]
            self.outcomes[kind, outcome] += 1
            yield from self.check_facts(unit, records[0], facts)
            yield from self.check_cpu(unit, records[0])
            if not unit.step:
                yield from self.check_archive(records[0])

    def check_archives(self) -> Iterator[str]:
        named = {record.get("archive") for record in self.ledger}
        for meta in sorted(self.central.rglob("*.meta*")):
            name = str(meta.relative_to(self.central)).rpartition(".meta")[0]
            said = subprocess.run(["pmlogcheck", "-w", str(meta)], capture_output=True)
            if said.returncode or said.stdout or said.stderr:
                yield f"pmlogcheck rejects {name}"
            if name not in named:
                yield f"no record names {name}"

    def discrepancies(self) -> Iterator[str]:
        yield from self.check_delivery()
        yield from self.check_kills()
        yield from self.check_import()
        for unit in sorted({*self.attempts, *self.tasks, *self.records}, key=str):
            yield from (f"{unit}: {fault}" for fault in self.check_unit(unit))
        yield from self.check_archives()


def figure(label: str, value: object) -> None:
    print(f"  {label:40} {value:>9}")


def main(folder: Path) -> int:
    comparison = Comparison(folder)
    faults = list(comparison.discrepancies())
    kills = Counter((part, signal) for *_, part, signal in comparison.kills)
    states = Counter(facts["JobState"] for facts in comparison.attempts.values())

    figure("jobs that ran", len({unit.job for unit in comparison.attempts}))
    figure("jobs that were imported", len(comparison.imported))
    figure("attempts", len(comparison.attempts))
    for state in ("COMPLETED", "FAILED", "CANCELLED"):
        figure(f"attempts that Slurm lists as {state}", states[state])
    figure("attempts that were requeued", states["PENDING"] + states["REQUEUED"])
    unlaunched = comparison.outcomes["attempts", "never launched"]
    figure("attempts stopped before any step began", unlaunched)
    for part in ("agent", "pmcd", "recorder"):
        for signal in ("TERM", "KILL"):
            figure(f"{signal} to {part}", kills[part, signal])
    figure("gap marks", len(comparison.gaps))
    figure("seconds in them", round(sum(end - start for start, end in comparison.gaps)))
    for kind in ("attempts", "steps"):
        for outcome in ("complete", "missed", "lost", "missing under a mark"):
            figure(f"{kind}, {outcome}", comparison.outcomes[kind, outcome])
    excess_ns = max(comparison.excess_ns, default=0)
    figure("most ms that a step has beyond its burn", round(excess_ns / 1e6))
    figure("unexplained", len(faults))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
