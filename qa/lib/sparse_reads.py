"""sparse_reads.py SEED FOLDER PCP_JOBS: checks that no file is left unread that matters.

One random ledger is stored in several ways, which must all give the same output. The reference has
each day's records in scheduler.jsonl, under an index of version 0.1.0. That says nothing of this
file, so every day is read.
"""

import collections
import datetime
import json
import pathlib
import random
import re
import shutil
import subprocess
import sys

HOUR = 3600
DAY = 24 * HOUR
FIRST = 1735689600  # 2025-01-01
DAYS = 110
HOSTS = ["n%d" % number for number in range(8)]


def spell(time):
    return datetime.datetime.fromtimestamp(time, datetime.timezone.utc).strftime("%FT%T.000Z")


def make_marks(chance, host):
    """Each node comes and goes. One never marks a midnight, and one marks few."""
    is_up = chance.random() < 0.7
    for day in range(FIRST, FIRST + DAYS * DAY, DAY):
        is_up ^= chance.random() < (0.05 if is_up else 0.1)
        mark = dict(type="mark", host=host, start=day, end=day)
        if is_up and chance.random() < dict(n0=0, n1=0.2).get(host, 1):
            running = dict(count=1, oldest_start=spell(day - chance.randint(1, 40 * DAY)))
            yield dict(mark, mark="midnight", **(running if chance.random() < 0.2 else {}))
        if is_up and chance.random() < 0.06:
            kind = chance.choice(["gap", "dropped", "start", "stop"])
            end = day + chance.randint(1, DAY - 1)
            length = chance.randint(1, 5 * DAY) if kind in ("gap", "dropped") else 0
            yield dict(mark, mark=kind, start=end - length, end=end, count=3)


def make_job(chance, number):
    start = FIRST + chance.randint(0, DAYS * DAY)
    uid = chance.randint(1001, 1002)
    job = dict(job=str(number % 120), cluster="alpha", uid=uid, cpus_allocated=2)
    is_imported = chance.random() < 0.4
    for attempt in range(1, chance.choice([2, 2, 3, 4])):
        hosts = chance.sample(HOSTS, chance.choice([1, 1, 2, 3]))
        job.update(nodes=len(hosts), account=chance.choice("ab"))
        ends = []
        for host in hosts:
            # A node's turn can come days after another's has ended.
            late = chance.choice([0, 0, 0, chance.randint(0, 3 * DAY)])
            length = chance.choice([0, HOUR, HOUR, DAY, chance.randint(0, 9 * DAY)])
            ends.append(start + late + length)
            run = dict(job, type="job", host=host, start=start + late, end=ends[-1],
                       cpu_ns=chance.randint(0, 10**12), complete=chance.random() < 0.8)
            run.update(dict(attempt=attempt) if number % 3 else {})
            run.update(dict(user="u%d" % uid) if chance.random() < 0.6 else {})
            yield run
        if is_imported:
            yield dict(job, type="scheduler_job", start=start, end=max(ends), outcome="completed",
                       submit=spell(start - chance.randint(0, 9 * DAY)), node_list=",".join(hosts))
        start = max(ends) + chance.randint(1, chance.choice([HOUR, 6 * DAY, 29 * DAY]))


def write(records, root, is_reference):
    files = collections.defaultdict(list)
    for number, record in enumerate(records):
        folder = root.joinpath(*spell(record["end"])[:10].split("-"))
        name = "scheduler" if is_reference or "host" not in record else record["host"] + "-jobs"
        line = dict(record, record_id=str(number), start=spell(record["start"]),
                    end=spell(record["end"]))
        files[folder / (name + ".jsonl")].append(json.dumps(line, separators=",:") + "\n")
    for path, lines in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines))
        if is_reference:
            path.with_name("jobs.index").write_text("jobs index 1\nend\n")


def store(chance, records, folder, pcp_jobs):
    write(records, folder / "reference", True)
    write(records, folder / "unindexed", False)
    shutil.copytree(folder / "unindexed", folder / "indexed")
    (folder / "conf").write_text("[record]\nspool = %s\n" % (folder / "indexed"))
    subprocess.run([pcp_jobs, "record", "--sweep", "-c", folder / "conf"], check=True)
    assert len(list(folder.glob("indexed/*/*/*/jobs.index"))) >= DAYS - 5
    shutil.copytree(folder / "indexed", folder / "mixed")
    for index in sorted(folder.glob("mixed/*/*/*/jobs.index")):
        draw = chance.random()
        if draw < 0.03:
            index.unlink()
        elif draw < 0.06:
            index.write_text(re.sub(r"(?m)^(earliest=|scheduler).*\n| @.*", "", index.read_text()))


def main():
    seed, folder, pcp_jobs = int(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3]
    chance = random.Random(seed)
    records = [mark for host in HOSTS for mark in make_marks(chance, host)]
    records += [run for number in range(160) for run in make_job(chance, number)]
    store(chance, records, folder, pcp_jobs)
    outputs = set()
    for _ in range(12):
        since = FIRST + chance.randint(0, DAYS) * DAY + chance.choice([0, chance.randint(0, DAY)])
        until = since + chance.choice([HOUR, DAY, DAY, 7 * DAY, 40 * DAY])
        for command in ["usage", "--by=user,account,outcome,host"], ["list", "--all"]:
            answers = {}
            for name in "reference", "unindexed", "indexed", "mixed":
                done = subprocess.run(
                    [pcp_jobs, *command, "--ledger", folder / name, "--format=json",
                     "--since=" + spell(since), "--until=" + spell(until)], capture_output=True)
                assert done.returncode == 0 and b"skipped" not in done.stderr, done.stderr
                answers[name] = sorted(done.stdout.splitlines()), done.stderr
                assert answers[name] == answers["reference"], (done.args, answers)
            outputs.add(str(answers["reference"]))
    assert len(outputs) > 20
    print("seed %d: all agree" % seed)


main()
