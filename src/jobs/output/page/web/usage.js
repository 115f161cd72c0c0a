// The charts of a cluster's use over time. The data is `timeline` of jobs/usage/page_facts.h.

/**
 * @typedef {{name?: string, others?: number, values: Values}} Group
 * @typedef {Record<string, Group[] | undefined>} Groups by figure
 *
 * @typedef {Object} Timeline
 * @property {"day" | "week" | "month"} step
 * @property {string[]} dates
 * @property {Record<string, Values | undefined>} total by figure
 * @property {Groups} users
 * @property {Groups} accounts
 *
 * @typedef {{page: "usage", timeline?: Timeline}} Usage
 */

/** @param {Values | undefined} values @param {Look} look @returns {Line[]} one, or none */
function lineOf(values, look) {
    return values ? [{ summary: "total", ...look, mean: values, low: values, high: values }] : [];
}

/** @param {Group} group @returns {string} */
function nameOf({ name, others }) {
    return others ? `${others} more` : name || "(unknown)";
}

/** @param {Group[]} groups @returns {number} */
function totalOf(groups) {
    return groups.flatMap(group => group.values).reduce((/** @type {number} */ sum, value) =>
        sum + (value || 0), 0);
}

class UsageView {
    /** @param {Board} board @param {Timeline} timeline @param {"user" | "account"} key */
    constructor(board, timeline, key) {
        this.board = board;
        this.timeline = timeline;
        this.key = key;
        this.groups = key === "user" ? timeline.users : timeline.accounts;
        this.each = `in each ${timeline.step}`;
        /** @type {Map<string, string>} */
        this.colours = new Map();
    }

    /**
     * @param {string} title @param {string} note @param {Unit} unit @param {Line[]} lines
     * @param {number} [least]
     */
    add(title, note, unit, lines, least) {
        const { dates } = this.timeline;
        const [times, widths] = [dates.map((_, i) => i), dates.map(() => 1)];
        const chart = { times, widths, lines, unit, least, height: 170 };
        if (lines.length === 0) this.board.addAbsent(title);
        else addLineChart(this.board, title, note, chart);
    }

    /** @param {"cpu" | "gpu"} kind @param {string} used the name of its figure */
    addTotal(kind, used) {
        const { total } = this.timeline;
        const [wasted, billed] = ["wasted", "allocated"].map(how => total[`${kind}_${how}_hours`]);
        this.add(`${kind.toUpperCase()} time`, `of all jobs, ${this.each}`, UNITS.hours, [
            ...lineOf(total[used], { label: "used", colour: "blue", style: "bar" }),
            ...lineOf(wasted, { label: "wasted", colour: "orange", style: "bar" }),
            ...lineOf(billed, { label: "billed", colour: "ink", style: "bound" }),
        ]);
    }

    /**
     * A name keeps its colour from chart to chart, unless another there has it.
     * @param {string[]} names @returns {string[]}
     */
    coloursOf(names) {
        const free = new Set(PALETTE);
        const kept = names.map(name => this.colours.get(name) || "")
            .map(own => (free.delete(own) ? own : ""));
        return names.map((name, i) => {
            const own = kept[i] || [...free][0];
            free.delete(own);
            if (!this.colours.has(name)) this.colours.set(name, own);
            return own;
        });
    }

    /**
     * Where the rest have more than the named, their bars would leave nothing else to see.
     * @param {string} title @param {string} figure @param {Unit} unit
     */
    addLargest(title, figure, unit) {
        const all = this.groups[figure] || [];
        const named = all.filter(group => !group.others);
        const share = totalOf(named) / totalOf(all);
        const count = all.reduce((sum, group) => sum + (group.others || 1), 0);
        const colours = this.coloursOf(named.map(nameOf));
        const lines = (share < 0.5 ? named : all).flatMap((group, i) =>
            lineOf(group.values, {
                label: nameOf(group), colour: colours[i] || "rest", style: "bar",
            }),
        );
        const note = share < 0.5
            ? `the ${named.length} largest of ${count} ${this.key}s: ` +
              `${showNumber(Math.round(share * 1000) / 10)}% of all`
            : `by ${this.key}, ${this.each}`;
        this.add(title, note, unit, lines);
    }

    addEfficiency() {
        // The mean of the steps' efficiencies is not that of their sum, so the legend gives none.
        /** @type {Look} */
        const look = { label: "all jobs", colour: "blue", style: "area", summary: "none" };
        const line = lineOf(this.timeline.total.cpu_efficiency, look);
        this.add("CPU efficiency", "time used over time usable", UNITS.share, line, 1);
        const { from, until } = this.board.axis;
        const rows = (this.groups.cpu_efficiency || []).map(group => ({
            name: nameOf(group),
            cells: cellsOfShares(from, until, group.values),
        }));
        const title = `CPU efficiency by ${this.key}`;
        if (line.length > 0 && rows.length > 0)
            addRowChart(this.board, title, "the largest allocation first", rows, 20);
    }

    addAll() {
        const hasGpus = Boolean(this.groups.gpu_allocated_hours);
        this.addTotal("cpu", "cpu_hours");
        if (hasGpus) this.addTotal("gpu", "gpu_busy_hours");
        this.board.addPairs(() => {
            this.addLargest("CPU time wasted", "cpu_wasted_hours", UNITS.hours);
            this.addLargest("CPU time billed", "cpu_allocated_hours", UNITS.hours);
            if (hasGpus) {
                this.addLargest("GPU time wasted", "gpu_wasted_hours", UNITS.hours);
                this.addLargest("GPU time billed", "gpu_allocated_hours", UNITS.hours);
            }
            this.addLargest("Memory wasted", "memory_wasted_gib_hours", UNITS.gibHours);
            this.addLargest("Energy", "energy_kwh", UNITS.kilowattHours);
        });
        this.addEfficiency();
    }
}

/** @param {Usage} usage */
function drawUsage({ timeline }) {
    if (!timeline || timeline.dates.length === 0) return;
    const { dates, step } = timeline;
    /** @param {number} at */
    const dateAt = at => (dates[Math.round(at)] || "").slice(0, step === "month" ? 7 : 10);
    /** @type {TimeAxis} */
    const axis = {
        from: -0.5,
        until: dates.length - 0.5,
        narrowest: 3,
        steps: [1, 2, 3, 4, 7, 14, 28, 56, 112, 364, 3640],
        tick: dateAt,
        describe: at => (step === "week" ? "week of " : "") + dateAt(at),
    };
    new Board(axis, { label: "Group", options: ["By user", "By account"] }, (board, chosen) =>
        new UsageView(board, timeline, chosen === 0 ? "user" : "account").addAll(),
    );
}
