#!/usr/bin/python3
"""Stands in for sacct, on the rows in $FAKE_DB: a JSON object on each line, under sacct's names.

Times are in UTC there, and are shown and read in the zone and format that the environment has, as
sacct does. Each call is logged in $FAKE_DB.log. $FAKE_DB.fault names a way to go wrong.
"""
import calendar
import json
import os
import pathlib
import sys
import time

FORMAT = "%Y-%m-%dT%H:%M:%S"
DEFAULTS = dict(State="COMPLETED", ExitCode="0:0", DerivedExitCode="0:0", Timelimit="01:00:00",
                NodeList="n1", AllocTRES="billing=2,cpu=2,mem=1G,node=1", UID="1001", User="alice",
                ReqTRES="cpu=2,mem=1G,node=1", Cluster="alpha", Account="physics", Partition="main",
                QOS="normal", JobName="job")


def seconds(text):
    return calendar.timegm(time.strptime(text, FORMAT))


def complete(row):
    row = {**DEFAULTS, "JobID": row["JobIDRaw"], "Submit": row["Start"], **row}
    if "ElapsedRaw" not in row:
        row["ElapsedRaw"] = str(seconds(row["End"]) - seconds(row["Start"]))
    return row


def show(row, name):
    if name not in ("Submit", "Start", "End") or not row[name][0].isdigit():
        return row[name]
    moment = time.localtime(seconds(row[name]))
    return time.strftime(os.environ.get("SLURM_TIME_FORMAT", FORMAT), moment)


def is_selected(job, options):
    if "user" in options and not {job["User"], job["UID"]} & set(options["user"].split(",")):
        return False
    if "jobs" in options:
        ids = {job["JobIDRaw"], job["JobID"], job["JobID"].replace("+", "_").split("_")[0]}
        return bool(ids & set(options["jobs"].split(",")))
    since, until = (time.mktime(time.strptime(options[name], FORMAT))
                    for name in ("starttime", "endtime"))
    end = seconds(job["End"]) if job["End"] != "Unknown" else float("inf")
    if "state" in options:
        return job["State"].split()[0] in options["state"].split(",") and since <= end <= until
    return seconds(job["Submit"]) <= until and end >= since


def refuse(message, status=1):
    print("sacct: error:", message, file=sys.stderr)
    sys.exit(status)


def apply_fault(fault, options):
    if fault[0] == "down" or fault[0] == "down-for-steps" and "jobs" in options:
        refuse("Problem talking to the database: Connection refused", int(fault[1]))
    if fault[0] == "empty-for-steps" and "jobs" in options:
        sys.exit()
    if fault[0] == "empty-by-turns":
        if len(pathlib.Path(os.environ["FAKE_DB"] + ".log").read_text().splitlines()) % 2:
            sys.exit()
    if fault[0] == "hang":
        time.sleep(600)
    if fault[0] == "noisy":
        print("sacct: error: Ignoring obsolete FastSchedule=1 option.", file=sys.stderr)
    if fault[0] == "range" and "jobs" not in options:
        if seconds(options["endtime"]) - seconds(options["starttime"]) > int(fault[1]):
            refuse("Too wide of a date range in query")


def main():
    database = os.environ["FAKE_DB"]
    options = dict(word[2:].partition("=")[::2] for word in sys.argv[1:])
    with open(database + ".log", "a") as log:
        print(options.get("jobs") or options["starttime"] + " " + options["endtime"], file=log)
    fault_file = pathlib.Path(database + ".fault")
    fault = fault_file.read_text().split() if fault_file.exists() else ["none"]
    apply_fault(fault, options)
    output = ""
    is_wanted = False
    for row in map(complete, map(json.loads, pathlib.Path(database).read_text().splitlines())):
        is_step = "." in row["JobIDRaw"]
        is_wanted = is_wanted if is_step else is_selected(row, options)
        if is_wanted and not (is_step and "allocations" in options):
            output += "".join(show(row, name) + options["delimiter"]
                              for name in options["format"].split(",")) + "\n"
    sys.stdout.buffer.write(os.fsencode(output[:-40] if fault[0] == "cut" else output))


main()
