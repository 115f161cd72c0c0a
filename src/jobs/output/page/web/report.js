// The charts of a job's report.

/**
 * @typedef {Object} Plan
 * @property {string} title
 * @property {Unit} unit
 * @property {string} [about]
 * @property {string} [joined] what its lines are in the view of all nodes
 * @property {number} [height]
 * @property {number} [least]
 * @property {boolean} [unlessZero] there is no chart of zeros
 * @property {(Look & {key: string, unlessZero?: boolean})[]} lines
 * A key stands for KEY/PART too, each of which is a line named after its part.
 */

const SUM = "all nodes added up";
const MEAN = "mean of the nodes; the band spans them all";
const GPU_MEAN = "mean of the GPUs; the band spans them all";

/** @type {Plan} */
const CPU_PLAN = {
    title: "CPU", unit: UNITS.cpus, about: "CPUs in use", joined: SUM, height: 170,
    lines: [
        { key: "cpu", label: "used", colour: "blue", style: "area" },
        { key: "cpu_system", label: "in the kernel", colour: "orange" },
        { key: "cpu_throttled", label: "throttled", colour: "pink", unlessZero: true },
        { key: "cpus_allocated", label: "allocated", colour: "faint", style: "bound" },
    ],
};

/** @type {Plan[]} */
const JOB_PLANS = [
    {
        title: "Memory", unit: UNITS.bytes, joined: "the fullest node at each time", height: 150,
        lines: [
            {
                key: "memory_needed", label: "needed", colour: "green",
                style: "area", summary: "max",
            },
            { key: "memory_peak", label: "peak so far", colour: "green", style: "bound" },
            { key: "memory_usage", label: "with cache", colour: "purple", summary: "max" },
            { key: "memory_swap", label: "swap", colour: "pink", summary: "max", unlessZero: true },
            {
                key: "memory_limit_bytes", label: "limit", colour: "red",
                style: "bound", mayBeOffChart: true,
            },
        ],
    },
    {
        title: "Pressure", unit: UNITS.share, about: "time in which a task waited", joined: MEAN,
        lines: [
            { key: "pressure_cpu", label: "for a CPU", colour: "blue" },
            { key: "pressure_memory", label: "for memory", colour: "green" },
            { key: "pressure_io", label: "for I/O", colour: "orange" },
        ],
    },
    {
        title: "I/O", unit: UNITS.byteRate, joined: SUM,
        lines: [
            { key: "storage_read", label: "from storage", colour: "green" },
            { key: "storage_write", label: "to storage", colour: "purple" },
            { key: "fs_read", label: "all reads", colour: "blue" },
            { key: "fs_write", label: "all writes", colour: "orange" },
            { key: "io_read", label: "from disks", colour: "teal" },
            { key: "io_write", label: "to disks", colour: "pink" },
        ],
    },
    {
        title: "CPU frequency", unit: UNITS.megahertz, about: "of the job's CPUs", joined: MEAN,
        lines: [{ key: "frequency", label: "clock", colour: "purple" }],
    },
];

/** @type {(job: string) => Plan} */
const powerPlan = job => ({
    title: "Power", unit: UNITS.watts, joined: SUM, height: 150,
    about: "the node and its components are shared, and components can overlap",
    lines: [
        { key: "power", label: job, colour: "yellow", style: "area" },
        { key: "power_mean_w", label: "its mean", colour: "yellow", style: "bound" },
        { key: "node_power", label: "node", colour: "faint" },
        { key: "sensor", label: "", colour: "" },
    ],
});

/** @type {(title: string, key: string, unit: Unit, joined: string, summary?: "max") => Plan} */
const gpuPlan = (title, key, unit, joined, summary) =>
    ({ title, unit, joined, lines: [{ key, label: "GPUs", colour: "purple", summary }] });

const GPU_USE_PLAN = { ...gpuPlan("GPU use", "gpu_busy", UNITS.share, GPU_MEAN), least: 1 };
const GPU_MEMORY_PLAN = gpuPlan("GPU memory", "gpu_memory", UNITS.bytes, "the fullest GPU", "max");
const GPU_PLANS = [
    gpuPlan("GPU power", "gpu_power", UNITS.watts, "all GPUs added up"),
    gpuPlan("GPU clock", "gpu_clock", UNITS.megahertz, GPU_MEAN),
    gpuPlan("GPU temperature", "gpu_temperature", UNITS.celsius, "the hottest GPU", "max"),
];
const GPU_THROTTLING_PLAN = {
    ...gpuPlan("GPU throttling", "gpu_throttled", UNITS.share, GPU_MEAN), unlessZero: true,
};

/** @type {Plan[]} */
const NODE_PLANS = [
    {
        title: "Node CPU", unit: UNITS.cpus, about: "shared", joined: SUM,
        lines: [
            { key: "node_cpu", label: "in use", colour: "faint", style: "area" },
            { key: "node_cpus", label: "installed", colour: "faint", style: "bound" },
        ],
    },
    {
        title: "Node memory", unit: UNITS.bytes, about: "shared", joined: MEAN,
        lines: [
            { key: "node_memory_available", label: "available", colour: "faint", style: "area" },
            { key: "node_memory", label: "installed", colour: "faint", style: "bound" },
        ],
    },
    {
        title: "Node disks", unit: UNITS.byteRate, about: "shared", joined: SUM,
        lines: [
            { key: "node_disk_read", label: "read", colour: "teal" },
            { key: "node_disk_write", label: "written", colour: "pink" },
        ],
    },
    {
        title: "Node network", unit: UNITS.byteRate, about: "shared", joined: SUM,
        lines: [
            { key: "node_network_in", label: "received", colour: "blue" },
            { key: "node_network_out", label: "sent", colour: "orange" },
        ],
    },
];

/** What the page shows of one node, or of all. */
class View {
    /**
     * @param {Board} board @param {Report} report @param {string[]} nodes
     * @param {string | null} node
     */
    constructor(board, report, nodes, node) {
        this.nodes = nodes;
        this.board = board;
        this.report = report;
        this.isTotal = node === null;
        this.hosts = report.runs.map(run => run.hosts.find(host => host.name === node));
        const sheets = this.isTotal ? report.runs.map(run => run.total) : this.hosts;
        this.data = joinRuns(report.runs, sheets);
    }

    /** @param {string} key @returns {string} a remark, if a total has to do without some nodes */
    coverage(key) {
        for (const { total, hosts } of this.isTotal ? this.report.runs : []) {
            const count = total && total.host_counts ? total.host_counts[key] : undefined;
            if (count !== undefined && count < hosts.length)
                return ` (${count} of ${hosts.length} nodes)`;
        }
        return "";
    }

    /** @param {Line[]} lines @returns {string} a remark, if they leave out much of the time */
    shortfall(lines) {
        const measured = lines.filter(line => line.style !== "bound");
        let [known, all] = [0, 0];
        this.data.widths.forEach((width, i) => {
            all += width;
            if (measured.some(line => line.mean[i] !== null)) known += width;
        });
        const percent = Math.round((known / all) * 100);
        return percent < 90 ? `data for ${percent || "under 1"}% of the time` : "";
    }

    /** @param {Plan} plan @returns {Line[]} */
    linesOf(plan) {
        const keys = [...this.data.curves.keys()].sort(compareNames);
        return plan.lines.flatMap(wanted =>
            keys
                .filter(key => key.split("/")[0] === wanted.key)
                .map((key, i) => {
                    const part = key.slice(wanted.key.length + 1);
                    const label = (part || wanted.label) + this.coverage(key);
                    const own = part ? PALETTE[i % PALETTE.length] : wanted.colour;
                    const curve = /** @type {Curve} */ (this.data.curves.get(key));
                    // A span's mean would miss a peak that its last sample shows.
                    const mean = key === "memory_peak" ? curve.high : curve.mean;
                    return { ...wanted, ...curve, mean, label, colour: own };
                })
                .filter(line => !wanted.unlessZero || line.high.some(Boolean)),
        );
    }

    /** @param {Plan} plan @returns {boolean} whether there is more to draw than a constant */
    hasData(plan) {
        const { curves } = this.data;
        return (
            this.linesOf(plan).some(line => line.style !== "bound") ||
            (curves.has("memory_peak") && plan.lines.some(line => line.key === "memory_peak"))
        );
    }

    /** @param {Plan} plan */
    add(plan) {
        if (!this.hasData(plan)) {
            this.board.addAbsent(plan.title);
            return;
        }
        const { title, unit, least, height = 100 } = plan;
        const lines = this.linesOf(plan);
        const remarks = [plan.about, this.isTotal && plan.joined, this.shortfall(lines)];
        const note = remarks.filter(Boolean).join("; ");
        if (!plan.unlessZero || lines.some(line => line.high.some(Boolean)))
            addLineChart(this.board, title, note, { ...this.data, lines, unit, least, height });
    }

    /** @param {Row} row of a node, or of one of its GPUs */
    visit(row) {
        this.board.choose(this.nodes.indexOf(row.tick || row.name) + 1);
    }

    addNodeMap() {
        const rows = this.nodes.map(name => ({
            name,
            cells: this.report.runs.flatMap(run =>
                run.hosts.flatMap(host => cellsOf(run, (host.name === name && host.load) || "")),
            ),
        }));
        const note = "use of the allocated CPUs; choose a node to see its cores";
        if (rows.every(row => row.cells.length === 0)) this.board.addAbsent("CPU by node");
        else addRowChart(this.board, "CPU by node", note, rows, 18, row => this.visit(row));
    }

    addCoreMap() {
        const numbers = new Set(this.hosts.flatMap(host => Object.keys(host ? host.cores : {})));
        const rows = [...numbers].sort(compareNames).map(number => ({
            name: `cpu${number}`,
            cells: this.hosts.flatMap((host, i) =>
                host ? cellsOf(this.report.runs[i], host.cores[number] || "") : [],
            ),
        }));
        if (rows.length === 0) this.board.addAbsent("CPU by core");
        else addRowChart(this.board, "CPU by core", "the job's own use of each", rows, 18);
    }

    /** @param {Row[]} lanes */
    addSteps(lanes) {
        const { steps, step_count: count, runs } = this.report;
        const note = [
            steps.length < count && `the ${steps.length} longest of ${count}`,
            runs.some(run => run.total) && "on all nodes",
            "coloured by their use of their CPUs",
        ];
        if (lanes.length === 0) this.board.addAbsent("Steps");
        else addRowChart(this.board, "Steps", note.filter(Boolean).join("; "), lanes, 22);
    }

    /** One idle GPU among hundreds is lost in their mean, but shows here as a stripe. */
    addGpuMap() {
        /** @type {Map<string, Row>} */
        const byName = new Map();
        for (const { from, until, hosts } of this.report.runs)
            for (const host of hosts)
                for (const [key, code] of Object.entries(host.curves)) {
                    if (!key.startsWith("gpu_busy/")) continue;
                    const name = `${host.name} ${key.split("/")[1]}`;
                    const row = byName.get(name) || { name, tick: host.name, cells: [] };
                    row.cells.push(...cellsOfShares(from, until, decodeCurve(code).mean));
                    byName.set(name, row);
                }
        const rows = [...byName.values()].sort((a, b) => compareNames(a.name, b.name));
        const note = "its use; choose one to see its node";
        if (rows.length > 0)
            addRowChart(this.board, "Each GPU", note, rows, 18, row => this.visit(row));
    }

    addGpus() {
        const lesser = [{ ...GPU_MEMORY_PLAN, least: this.report.gpu_memory }, ...GPU_PLANS];
        if (![GPU_USE_PLAN, ...lesser].some(plan => this.hasData(plan))) {
            if (this.report.has_gpus) this.board.addAbsent("GPUs");
            return;
        }
        this.add(GPU_USE_PLAN);
        if (this.isTotal) this.addGpuMap();
        this.board.addPairs(() => lesser.forEach(plan => this.add(plan)));
        this.add(GPU_THROTTLING_PLAN);
    }

    /** @param {Row[]} lanes */
    addAll(lanes) {
        if (this.data.curves.size === 0) {
            this.board.addAbsent("Use over time, since there is no archive");
            this.addSteps(lanes);
            return;
        }
        this.add(CPU_PLAN);
        if (this.isTotal) this.addNodeMap();
        else this.addCoreMap();
        this.addSteps(lanes);
        JOB_PLANS.forEach(plan => this.add(plan));
        this.add(powerPlan(this.report.energy_estimate ? "this job (estimate)" : "this job"));
        this.addGpus();
        if (NODE_PLANS.some(plan => this.hasData(plan)))
            this.board.addDivider("Around the job", "shared with the system and with other jobs");
        this.board.addPairs(() => NODE_PLANS.forEach(plan => this.add(plan)));
    }
}

/** @param {Report} report @returns {TimeAxis} */
function elapsedTimeAxis(report) {
    const { runs } = report;
    const [minute, hour] = [60, 3600];
    const until = runs[runs.length - 1].until;
    return {
        from: runs[0].from,
        until,
        narrowest: Math.min(until / 20, 10),
        steps: [
            ...[0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5],
            ...[1, minute].flatMap(unit => [1, 2, 5, 10, 15, 30].map(count => count * unit)),
            ...[1, 2, 3, 6, 12, 24, 48, 120, 240, 480, 2400, 12000].map(count => count * hour),
        ],
        tick: showDuration,
        describe: (at, range) => {
            const clock = new Date(report.origin_ms + at * 1000).toLocaleString("sv-SE", {
                timeZoneName: "short",
            });
            return `${showDuration(at, range / 100)} · ${clock}`;
        },
    };
}

/** @param {Report} report */
function drawReport(report) {
    if (report.runs.length === 0) return;
    const names = new Set(report.runs.flatMap(run => run.hosts.map(host => host.name)));
    const nodes = [...names].sort(compareNames);
    const hasTotal = nodes.length > 1;
    const lanes = lanesOf(report.steps);
    const options = hasTotal ? [`All ${nodes.length} nodes`, ...nodes] : nodes;
    new Board(elapsedTimeAxis(report), { label: "Node", options }, (board, chosen) => {
        const node = hasTotal && chosen === 0 ? null : options[chosen];
        new View(board, report, nodes, node).addAll(lanes);
    });
}
