"""Prints make_archive's script for a node on which job 4711 runs a simulation in phases.

Usage: page-node.py NODE HOURS CORES STEPS GPUS
Every figure is noisy, which is the worst for a page's size. On node 1, one sample in the
middle has a spike of writes.
"""

import random
import sys

START, INTERVAL_S, GIB = 1767225600, 10, 2**30
SPIKE_BYTES_PER_S = 50 * GIB
COUNTERS = """cpu.user cpu.system cpu.throttled.count cpu.throttled.time memory.oom_kills
    memory.limit_hits memory.faults.minor memory.faults.major io.read_bytes io.write_bytes
    io.read_ops io.write_ops pressure.cpu.some pressure.cpu.full pressure.memory.some
    pressure.memory.full pressure.io.some pressure.io.full cpu.usage memory.usage memory.peak
    memory.anon memory.shmem memory.cache memory.needed memory.needed_peak memory.swap.usage
    pids.count percpu.unattributed""".split()
CPU_MODES = "user nice sys intr wait.total steal idle".split()


def noisy(value: float, spread: float = 0.05) -> float:
    return value * random.uniform(1 - spread, 1)


def put(command: str, target: str, values: dict[str, object]) -> None:
    """`target` has a place for each key."""
    for key, value in values.items():
        print(command, target.format(key), value)


def describe_node(cores: int) -> None:
    for mode in CPU_MODES:
        print(f"metric kernel.all.cpu.{mode} u64 counter millisec\nset kernel.all.cpu.{mode} 0")
    for name in "physmem", "util.used", "util.available", "util.cached":
        print(f"metric mem.{name} u64 instant Kbyte\nset mem.{name} {256 << 20}")
    for name in "disk.all.read_", "disk.all.write_", "network.all.in.", "network.all.out.":
        print(f"metric {name}bytes u64 counter byte\nset {name}bytes 0")
    print(f"metric hinv.ncpu u32 discrete none\nset hinv.ncpu {cores}")
    print(f"metric hinv.cpu.clock float discrete none 0\nset group.cpu.count[/] {cores}")
    for mode in "user", "sys", "idle":
        print(f"metric kernel.percpu.cpu.{mode} u64 counter millisec 0")
        put("rate", f"kernel.percpu.cpu.{mode}[cpu{{}}]", dict.fromkeys(range(cores), 300))
    print("set node.energy.source dcmi\nset node.energy.whole_node 1")


def begin(kind: str, name: str, time: float, cores: int) -> None:
    put("set", f"{kind}.{{}}[{name}]", {
        **dict.fromkeys(COUNTERS, 0), "info.id": name, "info.scheduler": "slurm",
        "info.state": "running", "info.start": time, "info.uid": 1001, "info.user": "alice",
        "cpu.count": cores, "cpu.list": f"0-{cores - 1}", "memory.limit": 192 * GIB,
        "cpu.usage_percpu": ",".join(f"{cpu}:123456789012345" for cpu in range(cores))})
    if not name.endswith(("batch", "extern")):
        put("rate", f"{kind}.percpu.usage[{name}::cpu{{}}]", dict.fromkeys(range(cores), 9e8))


def end(kind: str, name: str, time: float) -> None:
    put("set", f"{kind}.info.{{}}[{name}]", {"state": "ended", "end": time, "complete": 1})


def begin_job(cores: int, gpus: int) -> None:
    begin("job", "4711", START, cores)
    put("set", "job.info.{}[4711]", {
        "name": "ocean-model", "account": "climate", "partition": "compute", "cluster": "test",
        "attempt": 1, "cpus_allocated": cores, "gpus_allocated": gpus})
    print("rate job.energy.measured[4711] 1e9\nset job.energy.estimate[4711] 0")
    for gpu in range(gpus):
        put("set", f"job.gpu.{{}}[4711::gpu{gpu}]", {
            "uuid": f"GPU-{gpu}", "model": "Test card", "memory.total": 80 * GIB, "throttled": 0,
            "memory.peak": 60 * GIB, "ecc.corrected": 0, "ecc.uncorrected": 0})
        print(f"rate job.gpu.measured[4711::gpu{gpu}] 1e9")
    for step in "batch", "extern":
        begin("step", f"4711.{step}", START, cores)


def work(busy: list[float], needed: float, writes: float, gpus: int) -> None:
    cpus, load = noisy(sum(busy)), sum(busy) / len(busy)
    watts = noisy(180 + 320 * load + 400 * load * gpus)
    put("rate", "job.{}[4711]", {
        "cpu.usage": cpus * 1e9, "cpu.system": noisy(cpus * 6e7, 0.5), "energy.total": watts * 1e6,
        "fs.read_bytes": noisy(4e7, 0.9), "fs.write_bytes": writes,
        "io.read_bytes": noisy(1e6, 0.9), "io.write_bytes": noisy(5e6, 0.9),
        "pressure.cpu.some": noisy(2e4, 0.9), "pressure.memory.some": noisy(2e3, 0.9),
        "pressure.io.some": noisy(3e5 * (1 - load), 0.3)})
    put("set", "job.memory.{}[4711]", {"needed": needed, "usage": needed + noisy(20 * GIB, 0.1)})
    put("rate", "{}", {
        "kernel.all.cpu.user": cpus * 1000 + 300, "disk.all.read_bytes": noisy(2e6, 0.5),
        "disk.all.write_bytes": noisy(9e6, 0.4), "network.all.in.bytes": noisy(3e8 * load, 0.3),
        "network.all.out.bytes": noisy(3e8 * load, 0.3) + writes})
    put("set", "{}", {
        "mem.util.available": (250 * GIB - needed) / 1024, "node.power.total": watts,
        "node.power.sensor[rapl:package-0]": noisy(60 + 260 * load),
        "node.power.sensor[ipmi:Fan_Power]": noisy(30 + 30 * load)})
    for gpu in range(gpus):
        use = noisy(load / (1 + gpu * gpu / 2), 0.15)
        put("rate", f"job.gpu.{{}}[4711::gpu{gpu}]",
            {"busy": use * 1e9, "energy": (70 + 500 * use) * 1e6})
        put("set", f"job.gpu.{{}}[4711::gpu{gpu}]", {
            "memory.used": needed / (2 + gpu), "power": 70 + 500 * use,
            "clock.sm": 1200 + 700 * use, "temperature": 35 + 40 * use})


def main(node: int, hours: float, cores: int, steps: int, gpus: int) -> None:
    random.seed(node)
    samples = round(hours * 3600 / INTERVAL_S)
    describe_node(cores)
    begin_job(cores, gpus)
    ranks = cores - (node - 1) % 4 * cores // 8
    step, peak = -1, 0.0
    for sample in range(samples + 1):
        time, progress = START + sample * INTERVAL_S, sample / samples
        is_writing = progress * 6 % 1 > 0.88 or progress == 1
        if sample % max(1, samples // 300) == 0:
            working = 1 if progress < 0.06 else cores // 8 if is_writing else ranks
            busy = [noisy(1, 0.12) if cpu < working else 0.01 for cpu in range(cores)]
            for cpu, use in enumerate(busy):
                print(f"rate job.percpu.usage[4711::cpu{cpu}] {use * 1e9}")
                print(f"set hinv.cpu.clock[cpu{cpu}] {noisy(3400 - 700 * use)}")
        needed = noisy((8 + 90 * min(1, progress * 8) + 20 * progress) * GIB, 0.02)
        peak = max(peak, needed)
        writes = noisy(9e8 if is_writing else 2e6, 0.4)
        is_spike = (node, sample) == (1, samples // 2)
        work(busy, needed, SPIKE_BYTES_PER_S if is_spike else writes, gpus)
        put("set", "job.memory.{}[4711]", {"needed_peak": peak, "peak": peak + 20 * GIB})
        if step >= 0:
            print(f"rate step.cpu.usage[4711.{step}] {sum(busy) * 0.97e9}")
            print(f"set step.memory.needed_peak[4711.{step}] {peak}")
        next_step = min(int(progress * steps), steps - 1)
        if 0 <= step < next_step:
            end("step", f"4711.{step}", time)
        if next_step > step:
            begin("step", f"4711.{next_step}", time, cores)
        if progress == 1:
            for name in step, "batch", "extern":
                end("step", f"4711.{name}", time)
            end("job", "4711", time)
        print(f"write {time}")
        if next_step > step:
            print(f"drop step.*:4711.{step}:*")
        step = next_step


main(int(sys.argv[1]), float(sys.argv[2]), *map(int, sys.argv[3:]))
