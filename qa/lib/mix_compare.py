"""Compares pcp jobs with sacct.

Arguments: sacct's rows, list's JSON, usage's JSON, and a command that prints a report.
"""
import collections
import json
import pathlib
import subprocess
import sys

rows, listed, usage = (pathlib.Path(path).read_text() for path in sys.argv[1:4])
outcomes = {}
step_outcomes = collections.defaultdict(dict)
billed = collections.Counter()
for line in rows.splitlines():
    name, account, state, cpu_seconds = line.split("|")
    job, _, step = name.partition(".")
    outcome = state.split()[0].lower()
    if not step:
        outcomes[job] = outcome
        billed[account] += int(cpu_seconds)
    elif outcome not in ("resizing", "running"):
        step_outcomes[job][step] = outcome

ours = {job["job"]: job.get("outcome") for job in json.loads(listed)}
differences = [f"job {job}: {ours.get(job)}, and in sacct {outcomes.get(job)}"
               for job in outcomes.keys() | ours.keys() if ours.get(job) != outcomes.get(job)]
for job, steps in step_outcomes.items():
    report = json.loads(subprocess.check_output(sys.argv[4:] + [job]))
    own = {step["step"]: step["outcome"] for step in report["steps"] if "outcome" in step}
    if own != steps:
        differences.append(f"steps of job {job}: {own}, and in sacct {steps}")
own_bill = {row["account"]: row["cpu_allocated_ns"] / 10**9 for row in json.loads(usage)}
if own_bill != billed:
    differences.append(f"CPU seconds billed: {own_bill}, and in sacct {dict(billed)}")

print(*differences, sep="\n", end="\n" if differences else "")
print(len(outcomes), "jobs:", ", ".join(f"{count} {name}" for name, count in
                                        sorted(collections.Counter(outcomes.values()).items())))
print(len(differences), "differences from sacct in outcomes, or in the bills of",
      " and ".join(sorted(billed)))
print(sum(map(len, step_outcomes.values())), "steps;", dict(billed), "CPU seconds", file=sys.stderr)
sys.exit(1 if differences else 0)
