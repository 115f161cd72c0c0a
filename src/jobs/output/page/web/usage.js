// The charts of a cluster's use over time. The data is `timeline` of jobs/usage/facts.h.

/**
 * @typedef {"cpu_hours" | "cpu_allocated_hours" | "cpu_efficiency" | "gpu_allocated_hours" |
 *     "energy_kwh"} Figure
 * @typedef {{user?: string, account?: string, others?: number}} Group
 * @typedef {Group & {[figure in Figure]?: Values}} Series
 *
 * @typedef {Object} Timeline
 * @property {"day" | "week" | "month"} step
 * @property {string[]} dates
 * @property {Series} total
 * @property {Series[]} users
 * @property {Series[]} accounts
 *
 * @typedef {{page: "usage", timeline?: Timeline}} Usage
 */

/** @param {Series} series @param {Figure} figure @param {Look} look @returns {Line[]} if any */
function lineOfSeries(series, figure, look) {
    const values = series[figure];
    return values ? [{ ...look, mean: values, low: values, high: values }] : [];
}

/** @param {Group} group @returns {string} */
function nameOf({ user, account, others }) {
    return others ? `${others} more` : user || account || "(unknown)";
}

/** @param {Series[]} groups @param {Figure} figure @param {Partial<Look>} look @returns {Line[]} */
function linesOfGroups(groups, figure, look) {
    return groups.flatMap((series, i) => {
        const own = series.others ? "rest" : PALETTE[i];
        return lineOfSeries(series, figure, { ...look, label: nameOf(series), colour: own });
    });
}

/** @param {Board} board @param {Timeline} timeline @param {"user" | "account"} key */
function addUsageCharts(board, timeline, key) {
    const { dates, total, step } = timeline;
    const groups = key === "user" ? timeline.users : timeline.accounts;
    /** @type {(title: string, note: string, unit: Unit, lines: Line[], least?: number) => void} */
    const add = (title, note, unit, lines, least) => {
        const [times, widths] = [dates.map((_, i) => i), dates.map(() => 1)];
        if (lines.length === 0) board.addAbsent(title);
        else addLineChart(board, title, note, { times, widths, lines, unit, least, height: 170 });
    };
    /** @param {Figure} figure */
    const bars = figure => linesOfGroups(groups, figure, { style: "bar", summary: "total" });
    const each = `in each ${step}`;
    add("CPU time used", each, UNITS.hours, [
        ...bars("cpu_hours"),
        ...lineOfSeries(total, "cpu_allocated_hours", {
            label: "billed to all",
            colour: "ink",
            style: "bound",
            summary: "total",
        }),
    ]);
    // The mean of the steps' efficiencies is not that of their sum, so the legend gives none.
    /** @type {Look} */
    const look = { label: "all jobs", colour: "blue", style: "area", summary: "none" };
    const efficiency = lineOfSeries(total, "cpu_efficiency", look);
    add("CPU efficiency", "time used over time usable", UNITS.share, efficiency, 1);
    const rows = groups.map(series => ({
        name: nameOf(series),
        cells: cellsOfShares(board.axis.from, board.axis.until, series.cpu_efficiency || []),
    }));
    if (efficiency.length > 0)
        addRowChart(board, `CPU efficiency by ${key}`, "the largest allocation first", rows, 20);
    add("CPU time billed", each, UNITS.hours, bars("cpu_allocated_hours"));
    board.addPairs(() => {
        add("GPU time billed", each, UNITS.hours, bars("gpu_allocated_hours"));
        add("Energy", each, UNITS.kilowattHours, bars("energy_kwh"));
    });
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
        addUsageCharts(board, timeline, chosen === 0 ? "user" : "account"),
    );
}
