// Charts of lines or of stacked bars, with a legend that gives their values.

/**
 * @typedef {Object} Look
 * @property {string} label
 * @property {string} colour
 * @property {"line" | "area" | "bound" | "bar"} [style] a bound, such as a limit, is dashed
 * @property {"mean" | "max" | "total" | "none"} [summary] of the range shown; the mean by default
 * @property {boolean} [mayBeOffChart] if it would press the others into the lower half
 * @typedef {Look & Curve} Line
 *
 * @typedef {Object} LineChart
 * @property {number[]} times
 * @property {number[]} widths how much of the time each point stands for
 * @property {Line[]} lines
 * @property {Unit} unit
 * @property {number} height
 * @property {number} [least] in place of the unit's
 */

/** @param {LineChart} chart @param {Line} line @param {number} from @param {number} until */
function summarise(chart, line, from, until) {
    const kind = line.summary || (line.style === "bound" ? "max" : "mean");
    let [area, known, highest] = [0, 0, 0];
    chart.times.forEach((time, i) => {
        const half = chart.widths[i] / 2;
        const width = Math.min(time + half, until) - Math.max(time - half, from);
        const mean = line.mean[i];
        if (mean === null || width <= 0) return;
        const weight = kind === "total" ? 1 : width;
        area += mean * weight;
        known += weight;
        highest = Math.max(highest, line.high[i] || 0);
    });
    if (kind === "none") return "";
    if (known === 0) return "no data";
    const shown = chart.unit.show({ mean: area / known, max: highest, total: area }[kind]);
    return line.style === "bound" && !line.summary ? shown : `${kind} ${shown}`;
}

/** @param {Unit} unit @param {Line} line @param {number} index @returns {string} */
function describePoint(unit, line, index) {
    const [mean, low, high] = [line.mean[index], line.low[index], line.high[index]];
    if (mean === null || low === null || high === null) return "no data";
    const range = high - low > high * 0.05 ? ` (${unit.show(low)} to ${unit.show(high)})` : "";
    return unit.show(mean) + range;
}

/**
 * A value between two gaps has no line to show it, and two among many have hardly more.
 * @param {Values} values @returns {number[]}
 */
function loneValues(values) {
    const isGap = (/** @type {number} */ i) => typeof values[i] !== "number";
    const reach = values.length > 500 ? 2 : 1;
    return values.flatMap((_, i) =>
        !isGap(i) && isGap(i - 1) && (isGap(i + 1) || isGap(i + reach)) ? [i] : [],
    );
}

/** @param {Line} line @returns {uPlot.Series} */
function mainSeries(line) {
    const stroke = colour(line.colour);
    if (line.style === "bar") {
        const paths = uPlot.paths.bars && uPlot.paths.bars({ size: [0.8, 64] });
        return { label: line.label, paths, fill: stroke, width: 0, points: { show: false } };
    }
    const lone = loneValues(line.mean);
    return {
        label: line.label,
        stroke,
        width: line.style === "bound" ? 1.25 : 1.5,
        dash: line.style === "bound" ? [5 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
        fill: line.style === "area" ? `${stroke}26` : undefined,
        points: { show: false, filter: lone.length > 0 ? lone : null, size: 6, fill: stroke },
    };
}

/**
 * uPlot's series for each line, the last drawn on top. Bars lie behind each other, each as high
 * as the stack up to it. A line's extremes are a band behind it.
 * @param {LineChart} chart
 * @returns {{data: Values[], series: uPlot.Series[], bands: uPlot.Band[], owners: Line[]}}
 */
function layOutLines(chart) {
    /** @type {{owner: Line, values: Values, series: uPlot.Series, closesBand?: boolean}[]} */
    const layers = [];
    let stack = chart.times.map(() => 0);
    for (const owner of chart.lines.filter(line => line.style === "bar")) {
        stack = stack.map((below, i) => below + (owner.mean[i] || 0));
        layers.unshift({ owner, values: stack, series: mainSeries(owner) });
    }
    const lines = chart.lines.filter(line => line.style !== "bar").reverse();
    for (const owner of lines) {
        if (owner.style === "bound" || owner.high.every((high, i) => high === owner.low[i]))
            continue;
        // A spike narrower than a pixel shows by its outline.
        const edge = { stroke: `${colour(owner.colour)}59`, width: 1, points: { show: false } };
        const [top, bottom] = ["highest", "lowest"].map(end => ({
            ...edge,
            label: `${owner.label}, ${end}`,
        }));
        layers.push({ owner, values: owner.high, series: top });
        layers.push({ owner, values: owner.low, series: bottom, closesBand: true });
    }
    layers.push(...lines.map(owner => ({ owner, values: owner.mean, series: mainSeries(owner) })));
    return {
        data: layers.map(layer => layer.values),
        series: layers.map(layer => layer.series),
        owners: layers.map(layer => layer.owner),
        bands: layers.flatMap(({ owner, closesBand }, i) =>
            closesBand ? [{ series: [i, i + 1], fill: `${colour(owner.colour)}26` }] : [],
        ),
    };
}

/** @param {LineChart} chart @param {Line} line @returns {boolean} */
function isOffChart(chart, line) {
    /** @param {Line} one */
    const highest = one => Math.max(0, ...one.high.map(value => value || 0));
    const others = chart.lines.filter(other => other !== line);
    return Boolean(line.mayBeOffChart) && highest(line) > 2 * Math.max(...others.map(highest));
}

/** @param {Board} board @param {string} title @param {string} note @param {LineChart} chart */
function addLineChart(board, title, note, chart) {
    const { data, series, bands, owners } = layOutLines(chart);
    const values = chart.lines.map(() => element("span", "value"));
    const keys = chart.lines.map((line, i) => {
        const swatch = element("i", line.style || "line");
        swatch.style.color = colour(line.colour);
        const parts = [swatch, element("bdi", "", line.label), " ", values[i]];
        if (isOffChart(chart, line)) {
            series[owners.lastIndexOf(line)].auto = false;
            parts.push(element("span", "value", ", above the chart"));
        }
        return element(line.style === "bar" ? "span" : "button", "key", ...parts);
    });
    const section = board.addSection(title, note);
    const least = chart.least || chart.unit.least;
    const plot = board.addChart(section, {
        height: chart.height,
        data: [chart.times, ...data],
        series,
        bands,
        scale: { range: (_plot, _lowest, highest) => [0, Math.max(highest || 0, least) * 1.04] },
        axis: {
            values: (_, ticks) => ticks.map(tick => (tick === 0 ? "0" : chart.unit.show(tick))),
            ...(chart.unit.steps ? { incrs: chart.unit.steps } : {}),
        },
        update: (shown, at) =>
            chart.lines.forEach((line, i) => {
                values[i].textContent =
                    at === null
                        ? summarise(chart, line, board.from, board.until)
                        : describePoint(chart.unit, line, shown.valToIdx(at));
            }),
    });
    section.append(element("div", "legend", ...keys));
    chart.lines.forEach((line, i) => {
        if (line.style === "bar") return;
        keys[i].title = "Hide or show";
        keys[i].onclick = () => {
            const show = !keys[i].classList.toggle("off");
            owners.forEach((owner, j) => owner === line && plot.setSeries(j + 1, { show }));
        };
    });
}
