"""random_ledger.py SEED FOLDER PCP_JOBS: checks usage against totals worked out here.

The ledger is made from jobs whose identity is known, so the check shares no rule with the program
about what is one job. Ids wrap every few weeks.
"""

import collections
import datetime
import json
import os
import random
import subprocess
import sys
import zoneinfo

HOUR = 3600 * 1000
DAY = 24 * HOUR
FIRST = 1735689600 * 1000  # 2025-01-01
ZONES = ["UTC", "Europe/Berlin", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe"]
SPREAD = ["cpu_ns", "energy_uj", "oom_kills"]
HELD = {"cpus_allocated": "cpu_allocated_ns", "gpus_allocated": "gpu_allocated_ns"}
SUMS = SPREAD + list(HELD.values()) + ["jobs_started"]


def length(chance):
    return chance.choice([0, 1, HOUR, DAY, 3 * DAY, 40 * DAY]) * chance.randint(0, 1000) // 1000


def make_attempt(chance, job, start):
    for host in chance.sample(range(6), chance.choice([1, 1, 1, 2, 5])):
        run = dict(job, host="n%d" % host, start=start, complete=chance.random() > 0.1)
        run["end"] = start + length(chance)
        if chance.random() < 0.2:
            run["end"] += -run["end"] % DAY
        figures = dict(cpu_ns=2**62, energy_uj=2**62, oom_kills=3, cpus_allocated=256,
                       gpus_allocated=8, memory_peak_bytes=2**40)
        run.update((name, chance.randint(0, most)) for name, most in figures.items()
                   if chance.random() < 0.85)
        yield run


def make_runs(chance):
    runs = []
    for cluster in "alpha", "beta":
        for number in range(25):
            start = FIRST + chance.randint(-20, 20) * DAY
            while start < FIRST + 380 * DAY:
                uid = chance.randint(1001, 1003)
                job = dict(serial=len(runs), cluster=cluster, job=str(number), uid=uid,
                           user="u%d" % uid, account=chance.choice("abc"),
                           partition=chance.choice("pq"))
                for attempt in range(1, chance.choice([2, 2, 2, 3, 4])):
                    start += chance.randint(1, 29 * DAY) if attempt > 1 else 0
                    made = list(make_attempt(chance, dict(job, attempt=attempt), start))
                    min(made, key=lambda run: run["host"])["first"] = attempt == 1
                    runs += made
                    start = max(run["end"] for run in made)
                start += DAY + chance.randint(1, 5 * DAY)
    return runs


def spell(time):
    moment = datetime.datetime.fromtimestamp(time // 1000, datetime.timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S") + ".%03dZ" % (time % 1000)


def write(chance, runs, root):
    files = collections.defaultdict(list)
    for run in runs:
        record = {name: value for name, value in run.items() if name not in ("serial", "first")}
        record.update(version=1, type="job", start=spell(run["start"]), end=spell(run["end"]),
                      record_id="{host}/{job}/{start}".format(**run))
        step = dict(record, type="step", step="0", record_id=record["record_id"] + ".0")
        path = os.path.join(root, run["cluster"], *record["end"][:10].split("-"), run["host"])
        for line in [record, step] + [record] * (chance.random() < 0.1):
            members = list(line.items())
            chance.shuffle(members)
            # Spaces send a line past the fast scanner.
            files[path + "-jobs.jsonl"].append(
                json.dumps(dict(members), separators=chance.choice([",:", (", ", ": ")])))
    for path, lines in files.items():
        chance.shuffle(lines)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            file.write("\n".join(lines) + "\n")


def local_days(zone):
    """(date, start, end) for each day, found by watching the date change."""
    starts = {}
    for time in range(FIRST - 30 * DAY, FIRST + 640 * DAY, HOUR // 4):
        starts.setdefault(datetime.datetime.fromtimestamp(time // 1000, zone).date(), time)
    times = list(starts.values())
    return list(zip(map(str, starts), times, times[1:]))


def add(row, run, since, until):
    start, end = run["start"], run["end"]
    row.setdefault("serials", set()).add(run["serial"])
    row.setdefault("cut_off", set()).update([] if run["complete"] else [run["serial"]])
    gains = dict(jobs_started=int(run.get("first", False) and since == start))
    for name in set(SPREAD) & set(run):
        gains[name] = run[name] if start == end else (
            run[name] * (until - start) // (end - start) -
            run[name] * (since - start) // (end - start))
    for name in set(HELD) & set(run):
        gains[HELD[name]] = run[name] * (until - since) * 10**6
    if "cpu_ns" in run and "cpus_allocated" in run:
        gains.update(used=gains["cpu_ns"], given=gains["cpu_allocated_ns"])
    for name, gain in gains.items():
        row[name] = row.get(name, 0) + gain
    if "memory_peak_bytes" in run:
        row["memory_peak_bytes"] = max(row.get("memory_peak_bytes", 0), run["memory_peak_bytes"])


def work_out(runs, keys, days, since, until):
    rows = collections.defaultdict(dict)
    for run in runs:
        for date, begins, ends in days:
            if begins > run["end"]:
                break
            if ends <= run["start"]:
                continue
            begins, ends = max(begins, since), min(ends, until)
            first, last = max(begins, run["start"]), min(ends, run["end"])
            if first < last or begins <= run["start"] == run["end"] < ends:
                names = dict(run, day=date, month=date[:7], year=date[:4])
                add(rows[tuple(names[key] for key in keys)], run, first, last)
    for row in rows.values():
        row.update(jobs=len(row["serials"]), jobs_incomplete=len(row["cut_off"]))
    return rows


def ask(keys, *options):
    ledgers = ["--ledger=" + os.path.join(sys.argv[2], name) for name in ("alpha", "beta")]
    done = subprocess.run([sys.argv[3], "usage", "--format=json", "--by=" + ",".join(keys),
                           *ledgers, *options], capture_output=True, check=True)
    assert b"skipped" not in done.stderr, done.stderr
    return {tuple(row[key] for key in keys): row for row in json.loads(done.stdout)}


def compare(found, expected):
    assert expected and found.keys() == expected.keys(), found.keys() ^ expected.keys()
    for key, row in expected.items():
        for name in SUMS + ["jobs", "jobs_incomplete", "memory_peak_bytes"]:
            assert found[key].get(name) == row.get(name), (key, name, found[key], row)
        if row.get("given"):
            ratio = row["used"] / row["given"]
            assert abs(found[key]["cpu_efficiency"] - ratio) <= 1e-6 * max(1, ratio), key
        else:
            assert "cpu_efficiency" not in found[key], key


def check_months_add_up(zone):
    year = ask(["account"], zone, "--period=2025")
    months = [ask(["account"], zone, "--period=2025-%d" % month) for month in range(1, 13)]
    for key, row in year.items():
        for name in SUMS:
            assert row[name] == sum(month.get(key, {}).get(name, 0) for month in months), name


def main():
    seed = int(sys.argv[1])
    chance = random.Random(seed)
    runs = make_runs(chance)
    write(chance, runs, sys.argv[2])
    zone = ZONES[seed % len(ZONES)]
    days = local_days(zoneinfo.ZoneInfo(zone))
    option = "--timezone=" + zone
    for keys in ["day"], ["user", "month"], ["year", "cluster", "host", "partition", "account"]:
        compare(ask(keys, option), work_out(runs, keys, days, 0, 2**62))
        since = FIRST + chance.randint(0, 300 * DAY)
        until = since + chance.randint(1, 60 * DAY)
        compare(ask(keys, option, "--since=" + spell(since), "--until=" + spell(until),
                    "--account=a,b"),
                work_out([run for run in runs if run["account"] != "c"], keys, days, since, until))
    check_months_add_up(option)
    print("seed %d, %s: all agree" % (seed, zone))


main()
