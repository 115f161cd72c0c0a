// Charts of rows coloured by use: the heat maps, and the timeline of steps.

/**
 * @typedef {Object} Cell
 * @property {number} from
 * @property {number} until
 * @property {number | null} share from 0 to 1
 * @property {boolean} [isRounded]
 * @property {string} [label]
 * @property {string} [details]
 *
 * @typedef {Object} Row
 * @property {string} name
 * @property {string} [tick] on the axis, in place of the name
 * @property {Cell[]} cells
 */

/** @returns {string[]} a colour for each share that decodeShare gives */
function heatColours() {
    const stops = ["heat0", "heat1", "heat2", "heat3"].map(name =>
        [1, 3, 5].map(at => parseInt(colour(name).slice(at, at + 2), 16)),
    );
    return Array.from({ length: FULL_SHARE + 1 }, (_, level) => {
        const place = (level / FULL_SHARE) * (stops.length - 1);
        const below = Math.min(Math.floor(place), stops.length - 2);
        const mixed = stops[below].map(
            (part, i) => part + (stops[below + 1][i] - part) * (place - below),
        );
        return `rgb(${mixed.map(Math.round).join()})`;
    });
}

/**
 * Neighbours of one colour become one cell.
 * @param {Run} run @param {string} code
 */
function cellsOf(run, code) {
    /** @type {Cell[]} */
    const cells = [];
    const width = (run.until - run.from) / code.length;
    for (let first = 0, end = 1; first < code.length; first = end++) {
        while (code[end] === code[first]) end++;
        const share = decodeShare(code, first);
        const [from, until] = [run.from + first * width, run.from + end * width];
        if (share !== null) cells.push({ from, until, share, isRounded: true });
    }
    return cells;
}

/** @param {number} from @param {number} until @param {Values} shares @returns {Cell[]} */
function cellsOfShares(from, until, shares) {
    const width = (until - from) / shares.length;
    return shares.flatMap((share, i) =>
        share === null ? [] : [{ from: from + i * width, until: from + (i + 1) * width, share }],
    );
}

/** @param {Row} row @returns {string} short enough for the axis; names differ at their ends */
function tickOf(row) {
    return (row.tick || row.name).replace(/^.{2,}(.{8})$/u, "…$1");
}

/** @param {uPlot} plot @param {Row[]} rows */
function drawRows(plot, rows) {
    const { ctx, bbox } = plot;
    const colours = heatColours();
    const [unknown, ink, paper] = ["rest", "ink", "panel"].map(colour);
    const pitch = bbox.height / rows.length;
    const space = pitch >= 12 * devicePixelRatio ? Math.round(pitch / 12) : 0;
    const right = bbox.left + bbox.width;
    ctx.save();
    ctx.font = `${11 * devicePixelRatio}px ${getComputedStyle(document.body).fontFamily}`;
    ctx.textAlign = "left";
    ctx.textBaseline = "middle";
    rows.forEach((row, i) => {
        const top = Math.round(bbox.top + i * pitch);
        const height = Math.max(1, Math.round(bbox.top + (i + 1) * pitch) - top - space);
        for (const cell of row.cells) {
            const from = Math.round(plot.valToPos(cell.from, "x", true));
            const until = Math.round(plot.valToPos(cell.until, "x", true));
            if (until < bbox.left || from > right) continue;
            const left = Math.max(from, bbox.left);
            const width = Math.max(Math.min(until, right) - left, 1);
            const level = Math.round(Math.min(cell.share || 0, 1) * FULL_SHARE);
            ctx.fillStyle = cell.share === null ? unknown : colours[level];
            ctx.fillRect(left, top, width, height);
            if (cell.label === undefined || width < 6) continue;
            if (until < right) ctx.clearRect(until - 1, top, 1, height);
            if (width < 16 || height < 12 * devicePixelRatio) continue;
            ctx.fillStyle = level > FULL_SHARE / 2 ? paper : ink;
            if (ctx.measureText(cell.label).width + 8 * devicePixelRatio < width)
                ctx.fillText(cell.label, left + 4 * devicePixelRatio, top + height / 2 + 1);
        }
    });
    ctx.restore();
}

/** @param {uPlot} plot @param {Row[]} rows @returns {Row | undefined} */
function pointedRow(plot, rows) {
    if (!plot.root.classList.contains("pointed")) return undefined;
    return rows[Math.floor(((plot.cursor.top || 0) / plot.over.clientHeight) * rows.length)];
}

/** @param {uPlot} plot @param {Row} row @param {number} at @returns {string} */
function describeCell(plot, row, at) {
    const reach = plot.posToVal(2, "x") - plot.posToVal(0, "x");
    const cell =
        row.cells.find(({ from, until }) => at >= from && at <= until) ||
        row.cells.find(({ from, until }) => at >= from - reach && at <= until + reach);
    if (!cell) return row.name && `${row.name}: no data`;
    const share = UNITS.share.show(cell.share || 0);
    return cell.details || `${row.name}: ${cell.isRounded ? "about " : ""}${share}`;
}

/**
 * @param {Board} board @param {string} title @param {string} note @param {Row[]} rows
 * @param {number} pitch the height of a row, if there is room
 * @param {(row: Row) => void} [onClick]
 */
function addRowChart(board, title, note, rows, pitch, onClick) {
    const height = Math.max(Math.min(rows.length * pitch, 256), Math.min(rows.length * 2, 1024));
    const every = 2 ** Math.max(0, Math.ceil(Math.log2((13 * rows.length) / height)));
    const value = element("bdi", "value");
    const section = board.addSection(title, note);
    const plot = board.addChart(section, {
        height,
        data: [
            [board.axis.from, board.axis.until],
            [null, null],
        ],
        series: [{}],
        scale: { range: () => [0, rows.length], dir: -1 },
        axis: {
            grid: { show: false },
            space: 0.01,
            splits: () => rows.flatMap((_, i) => (i % every === 0 ? [i + 0.5] : [])),
            values: (_, ticks) => ticks.map(tick => tickOf(rows[Math.floor(tick)])),
        },
        draw: shown => drawRows(shown, rows),
        update: (shown, at) => {
            const row = pointedRow(shown, rows);
            value.textContent = row && at !== null ? describeCell(shown, row, at) : "";
        },
    });
    const scale = element("span", "key", "0% ", element("i", "heat"), " 100%");
    section.append(element("div", "legend", scale, value));
    Object.assign(section, { rows });
    if (!onClick) return;
    plot.over.style.cursor = "pointer";
    plot.over.onclick = () => {
        const row = pointedRow(plot, rows);
        if (row) onClick(row);
    };
}

/**
 * Each step takes the first lane that is free.
 * @param {Step[]} steps @returns {Row[]}
 */
function lanesOf(steps) {
    const mostLanes = 64;
    /** @type {Row[]} */
    const lanes = [];
    /** @type {number[]} */
    const ends = [];
    const inOrder = [...steps].sort((a, b) => a[1] - b[1] || b[2] - a[2]);
    for (const [name, start, length, share, memory] of inOrder) {
        let lane = ends.findIndex(end => end <= start);
        if (lane < 0)
            lane = ends.length < mostLanes ? ends.length : ends.indexOf(Math.min(...ends));
        if (lane === lanes.length) lanes.push({ name: "", cells: [] });
        ends[lane] = Math.max(ends[lane] || 0, start + length);
        const details = [
            `step ${name}: ${showDuration(length / 1000, length < 6e4 ? 0 : 1)}`,
            share === null ? "no CPU data" : `${UNITS.share.show(share)} of its CPUs`,
            ...(memory === null ? [] : [`${showBytes(memory)} needed`]),
        ].join(", ");
        const [from, until] = [start / 1000, (start + length) / 1000];
        lanes[lane].cells.push({ from, until, share, label: name, details });
    }
    return lanes;
}
