"""random_jobs.py SEED FOLDER PCP_JOBS: checks that report and usage say the same of each job.

Each job has a user of its own, so that a row of usage is one job. Its records lack attempts,
owners and nodes, come twice with other figures, disagree on the account, or are damaged.
"""

import collections
import datetime
import json
import os
import random
import subprocess
import sys

HOUR = 3600 * 1000
DAY = 24 * HOUR
FIRST = 1735689600 * 1000  # 2025-01-01
JOBS = 60
SUMS = ["cpu_ns", "cpu_allocated_ns", "oom_kills", "energy_uj", "gpu_busy_ns", "gpu_measured_ns",
        "memory_mapped_peak_bytes"]
FIGURES = dict(cpu_ns=2**50, oom_kills=3, energy_uj=2**50, cpus_allocated=128, gpu_busy_ns=2**40,
               gpu_measured_ns=2**41, memory_needed_peak_bytes=2**36, memory_limit_bytes=2**37,
               memory_mapped_peak_bytes=2**33)


def spell(time):
    moment = datetime.datetime.fromtimestamp(time // 1000, datetime.timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S") + ".%03dZ" % (time % 1000)


def figures(chance):
    return {name: chance.randint(1, most) for name, most in FIGURES.items()
            if chance.random() < 0.9}


def make_attempt(chance, job, start):
    nodes = chance.choice([1, 1, 2, 2, 5])
    length = chance.choice([1000, HOUR, 2 * DAY])
    # A host that is drawn twice has two records, and leaves another with none.
    hosts = chance.sample(range(5), nodes) if chance.random() < 0.7 else [
        chance.randrange(nodes) for _ in range(nodes)]
    for position, host in enumerate(hosts):
        run = dict(job, host="n%d" % host, nodes=nodes, start=start + position,
                   end=start + length + chance.randint(0, 500), complete=chance.random() > 0.1,
                   account=chance.choice("abc"), **figures(chance),
                   account_source=chance.choice(["hook", "environment"]))
        lacking = chance.choice([[], [], [], ["attempt"], ["uid", "user"], ["cluster"],
                                 ["account", "account_source"]]) if position > 0 else []
        yield {name: value for name, value in run.items() if name not in lacking}


def make_job(chance, number):
    job = dict(cluster="alpha", job=str(number), uid=2000 + number, user="u%d" % number)
    is_numbered = chance.random() < 0.7
    start = FIRST + chance.randint(0, 60 * DAY)
    for attempt in range(1, chance.choice([2, 2, 3, 4])):
        runs = list(make_attempt(chance, dict(job, attempt=attempt) if is_numbered else job, start))
        yield from runs
        start = max(run["end"] for run in runs) + chance.randint(1000, 5 * DAY)


def lines_of(chance, run):
    record = dict(run, version=1, type="job", start=spell(run["start"]), end=spell(run["end"]),
                  record_id="{host}/{job}/{start}".format(**run))
    yield json.dumps(record, separators=chance.choice([",:", (", ", ": ")]))
    if chance.random() < 0.2:
        yield json.dumps(dict(record, complete=chance.random() < 0.5, **figures(chance)))
    if chance.random() < 0.05:
        yield json.dumps(dict(record, record_id="backwards", start=spell(run["end"] + 1)))
    if chance.random() < 0.05:
        yield json.dumps(record)[:-5]


def write_ledger(chance, root):
    files = collections.defaultdict(list)
    for number in range(JOBS):
        for run in make_job(chance, number):
            folder = os.path.join(root, *spell(run["end"])[:10].split("-"))
            files[folder, run["host"]] += lines_of(chance, run)
    for (folder, host), lines in files.items():
        chance.shuffle(lines)
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, host + "-jobs.jsonl"), "w", encoding="utf-8") as file:
            file.write(chance.choice(["", "", "\ufeff"]) + "\n".join(lines) + "\n")


def ask(*arguments):
    done = subprocess.run([sys.argv[3], *arguments, "--format=json", "--ledger=" + sys.argv[2]],
                          capture_output=True, check=True)
    return json.loads(done.stdout)


def compare(report, row, rows_by_account):
    assert row["jobs"] == row["jobs_started"] == 1, row
    for name in SUMS:
        assert report.get(name) == row.get(name), (name, report, row)
    for name in "cpu_efficiency", "gpu_utilization":
        assert abs(report.get(name, -1) - row.get(name, -1)) <= 0.000501, (name, report, row)
    assert report["complete"] == (row["jobs_incomplete"] + row["jobs_missing_nodes"] == 0), report
    billed = collections.Counter()
    for host in report["hosts"]:
        billed[host.get("account")] += host.get("cpu_ns", 0)
    assert billed == {row.get("account"): row.get("cpu_ns", 0) for row in rows_by_account}, report


def main():
    write_ledger(random.Random(int(sys.argv[1])), sys.argv[2])
    rows = {row["user"]: row for row in ask("usage", "--by=user")}
    by_account = ask("usage", "--by=user,account")
    assert len(rows) == JOBS, rows.keys()
    for number in range(JOBS):
        user = "u%d" % number
        compare(ask("report", str(number)), rows[user],
                [row for row in by_account if row["user"] == user])
    lacking = sum(row["jobs_missing_nodes"] for row in rows.values())
    print("seed %s: %d jobs agree, and %d of them lack a node" % (sys.argv[1], JOBS, lacking))


main()
