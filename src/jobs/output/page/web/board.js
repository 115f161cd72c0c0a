// A column of charts that share their range, their cursor and one toolbar.

/**
 * @typedef {Object} TimeAxis
 * @property {number} from
 * @property {number} until
 * @property {number} narrowest range to zoom in to
 * @property {number[]} steps between ticks
 * @property {(value: number, step: number) => string} tick
 * @property {(value: number, range: number) => string} describe
 *
 * @typedef {Object} Choice
 * @property {string} label
 * @property {string[]} options
 *
 * @typedef {Object} Chart
 * @property {number} height
 * @property {uPlot.AlignedData} data
 * @property {uPlot.Series[]} series
 * @property {uPlot.Band[]} [bands]
 * @property {uPlot.Scale} scale
 * @property {uPlot.Axis} axis
 * @property {(plot: uPlot) => void} [draw]
 * @property {(plot: uPlot, at: number | null) => void} update its legend, for a time or for none
 */

class Board {
    /**
     * @param {TimeAxis} axis
     * @param {Choice} choice of views; not offered if there is only one
     * @param {(board: Board, chosen: number) => void} fill adds the charts of a view
     */
    constructor(axis, choice, fill) {
        this.axis = axis;
        this.fill = fill;
        this.from = axis.from;
        this.until = axis.until;
        /** @type {{plot: uPlot, chart: Chart}[]} */
        this.shown = [];
        this.selector = element("select", "", ...choice.options.map(name => new Option(name)));
        this.selector.setAttribute("aria-label", choice.label);
        this.selector.hidden = choice.options.length < 2;
        this.selector.onchange = () => this.choose(this.selector.selectedIndex);
        this.position = element("span", "position");
        this.charts = element("div", "board");
        this.isPairing = false;
        /** @type {string[]} */
        this.absent = [];
        const root = /** @type {HTMLElement} */ (document.getElementById("charts"));
        this.toolbar = element("div", "toolbar", this.selector, this.position, this.makeButtons());
        root.append(this.toolbar, this.charts);
        this.width = 0;
        this.choose(0);
        const redraw = () => this.choose(this.selector.selectedIndex);
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
        addEventListener("resize", () => this.charts.clientWidth !== this.width && redraw());
    }

    /** @returns {HTMLElement} */
    makeButtons() {
        /** @type {[string, string, () => void][]} */
        const actions = [
            ["‹", "Earlier", () => this.move(-0.5, -0.5)],
            ["›", "Later", () => this.move(0.5, 0.5)],
            ["−", "Zoom out", () => this.move(-0.5, 0.5)],
            ["+", "Zoom in, or drag across a chart", () => this.move(0.25, -0.25)],
            ["All", "Show all the time", () => this.zoom(this.axis.from, this.axis.until)],
        ];
        const buttons = actions.map(([label, title, onclick]) =>
            Object.assign(element("button", "", label), { title, ariaLabel: title, onclick }),
        );
        return element("span", "buttons", ...buttons);
    }

    /** @param {number} chosen */
    choose(chosen) {
        this.selector.selectedIndex = chosen;
        this.width = this.charts.clientWidth;
        // Without a height of its own meanwhile, the page would lose its scroll position.
        this.charts.style.minHeight = `${this.charts.offsetHeight}px`;
        for (const { plot } of this.shown.splice(0)) plot.destroy();
        this.charts.replaceChildren();
        this.absent = [];
        this.fill(this, chosen);
        if (this.absent.length > 0)
            this.charts.append(element("p", "note absent", `No data: ${this.absent.join("; ")}.`));
        this.toolbar.hidden = this.shown.length === 0 && this.selector.hidden;
        queueMicrotask(() => {
            this.charts.style.minHeight = "";
            this.point(null);
        });
    }

    /** @param {number} left @param {number} right how far each end moves, in widths of the range */
    move(left, right) {
        const range = this.until - this.from;
        this.zoom(this.from + left * range, this.until + right * range);
    }

    /** @param {number} from @param {number} until */
    zoom(from, until) {
        const { axis } = this;
        const range = Math.min(Math.max(until - from, axis.narrowest), axis.until - axis.from);
        this.from = Math.max(axis.from, Math.min((from + until - range) / 2, axis.until - range));
        this.until = this.from + range;
        for (const { plot } of this.shown) plot.setScale("x", { min: this.from, max: this.until });
        queueMicrotask(() => this.point(null));
    }

    /** @param {uPlot | null} source the chart that is pointed at */
    point(source) {
        const left = source && source.cursor.left !== undefined ? source.cursor.left : -10;
        const at = source && left >= 0 ? source.posToVal(left, "x") : null;
        for (const { plot, chart } of this.shown) {
            const place =
                at === null ? { left: -10, top: -10 } : { left: plot.valToPos(at, "x"), top: 0 };
            if (plot !== source) plot.setCursor(place, false);
            plot.root.classList.toggle("pointed", plot === source && at !== null);
            chart.update(plot, at);
        }
        this.position.textContent =
            at === null ? "Drag or pinch to zoom" : this.axis.describe(at, this.until - this.from);
    }

    /**
     * One finger moves the cursor, and two stretch the time between them.
     * @param {uPlot} plot
     */
    followFingers(plot) {
        /** @type {number[]} */
        let held = [];
        /** @param {TouchEvent} event */
        const follow = event => {
            const box = plot.over.getBoundingClientRect();
            const fingers = Array.from(event.targetTouches);
            const lefts = fingers.map(finger => finger.clientX - box.left).sort((a, b) => a - b);
            if (event.type === "touchstart") held = lefts.map(left => plot.posToVal(left, "x"));
            if (lefts.length === 1) {
                const left = Math.max(0, Math.min(lefts[0], box.width));
                plot.setCursor({ left, top: Math.max(0, fingers[0].clientY - box.top) });
            } else if (lefts.length === 2 && held.length === 2 && lefts[1] - lefts[0] > 10) {
                if (event.cancelable) event.preventDefault();
                const perPixel = (held[1] - held[0]) / (lefts[1] - lefts[0]);
                const from = held[0] - lefts[0] * perPixel;
                this.zoom(from, from + box.width * perPixel);
            }
        };
        plot.over.addEventListener("touchstart", follow, { passive: false });
        plot.over.addEventListener("touchmove", follow, { passive: false });
    }

    /** @param {string} title @param {string} note @returns {HTMLElement} */
    addSection(title, note) {
        const heading = element("div", "heading", element("h2", "", title));
        if (note) heading.append(" ", element("span", "note", note));
        const className = this.isPairing ? "chart half" : "chart";
        return this.charts.appendChild(element("section", className, heading));
    }

    /** @param {() => void} add adds charts, which stand two abreast if there is room */
    addPairs(add) {
        this.isPairing = true;
        add();
        this.isPairing = false;
    }

    /** @param {string} title of a chart with no data, which one line at the end names */
    addAbsent(title) {
        this.absent.push(title);
    }

    /** @param {string} title @param {string} note */
    addDivider(title, note) {
        this.addSection(title, note).className = "divider";
    }

    /** @param {HTMLElement} section @param {Chart} chart @returns {uPlot} */
    addChart(section, chart) {
        const font = `11px ${getComputedStyle(document.body).fontFamily}`;
        /** @type {uPlot.Axis} */
        const look = {
            font,
            stroke: colour("faint"),
            grid: { stroke: colour("grid"), width: 1 },
            ticks: { show: false },
            gap: 5,
        };
        /** @type {uPlot.Axis} */
        const valueAxis = {
            // The charts line up at the usual width, but a figure must never lose its first digits.
            size: (_, labels) => Math.max(70, ...(labels || []).map(l => textWidth(l, font) + 6)),
            space: 28,
        };
        /** @type {uPlot.Axis} */
        const timeAxis = {
            size: 24,
            space: 75,
            incrs: this.axis.steps,
            values: (_, ticks, _axis, _space, step) => ticks.map(at => this.axis.tick(at, step)),
        };
        /** @param {uPlot} plot */
        const zoomToSelection = plot => {
            const { left, width } = plot.select;
            plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
            if (width > 4) this.zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
        };
        const holder = section.appendChild(element("div", "plot"));
        /** @type {uPlot.Options} */
        const options = {
            width: holder.clientWidth,
            height: chart.height + 32,
            padding: [8, 20, 0, 0],
            legend: { show: false },
            cursor: {
                y: false,
                points: { show: false },
                drag: { setScale: false },
                bind: { dblclick: () => () => (this.zoom(this.axis.from, this.axis.until), null) },
            },
            scales: { x: { time: false, range: () => [this.from, this.until] }, y: chart.scale },
            axes: [{ ...look, ...timeAxis }, { ...look, ...valueAxis, ...chart.axis }],
            series: [{}, ...chart.series],
            bands: chart.bands || [],
            hooks: {
                setSelect: [zoomToSelection],
                setCursor: [plot => this.point(plot)],
                draw: chart.draw ? [chart.draw] : [],
            },
        };
        const plot = new uPlot(options, chart.data, holder);
        // Lets scripts, such as the tests', reach a chart from its element.
        Object.assign(section, { plot });
        this.followFingers(plot);
        this.shown.push({ plot, chart });
        return plot;
    }
}
