// The data that charts.c and report_page.c put into a report.

/**
 * @typedef {Object} Sheet
 * @property {Record<string, string>} curves by the keys of measures.c, as buckets.c encodes them
 * @property {Record<string, number>} [host_counts] in a total: how many hosts each curve covers
 *
 * @typedef {Object} HostFields
 * @property {string} name
 * @property {Record<string, string>} cores each CPU's use, by its number
 * @property {string} [load] the host's use of its allocated CPUs
 * @typedef {Sheet & HostFields} Host
 *
 * @typedef {Object} Run
 * @property {number} from seconds since the job's start; buckets divide the run equally
 * @property {number} until
 * @property {Host[]} hosts
 * @property {Sheet} [total] only if the job has several hosts
 *
 * @typedef {[string, number, number, number | null, number | null]} Step
 * its name, start and length in milliseconds, CPU efficiency and peak of needed memory
 *
 * @typedef {Object} Report
 * @property {"report"} page
 * @property {number} origin_ms
 * @property {Run[]} runs
 * @property {Step[]} steps
 * @property {number} step_count
 * @property {boolean} has_gpus
 * @property {boolean} [energy_estimate]
 * @property {number} gpu_memory of the largest GPU; 0 if unknown
 *
 * @typedef {(number | null)[]} Values
 * @typedef {{mean: Values, low: Values, high: Values}} Curve
 */

const DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
const FULL_SHARE = 50;

/** @param {string} code @param {number} at @returns {number} */
function decodeNumber(code, at) {
    let value = 0;
    for (const digit of code.slice(at, at + 3)) value = value * 64 + DIGITS.indexOf(digit);
    if (value === 0) return 0;
    return Number(`${((value - 1) % 9000) + 1000}e${Math.floor((value - 1) / 9000) - 9}`);
}

/** @param {string} code @returns {Curve} */
function decodeCurve(code) {
    /** @type {Curve} */
    const curve = { mean: [], low: [], high: [] };
    /** @type {Values} */
    let bucket = [null, null, null];
    for (let at = 0; at < code.length; ) {
        if (code[at] === "~" || code[at] === ".") {
            if (code[at++] === ".") bucket = [null, null, null];
        } else if (code[at + 3] === "*") {
            bucket = [0, 4, 7].map(offset => decodeNumber(code, at + offset));
            at += 10;
        } else {
            bucket = Array(3).fill(decodeNumber(code, at));
            at += 3;
        }
        curve.mean.push(bucket[0]);
        curve.low.push(bucket[1]);
        curve.high.push(bucket[2]);
    }
    return curve;
}

/** @param {string} code @param {number} column @returns {number | null} from 0 to 1 */
function decodeShare(code, column) {
    return code[column] === "." ? null : DIGITS.indexOf(code[column]) / FULL_SHARE;
}

/**
 * Lays the sheets of all runs end to end, with a gap after each.
 * @param {Run[]} runs
 * @param {(Sheet | undefined)[]} sheets one for each run
 * @returns {{times: number[], widths: number[], curves: Map<string, Curve>}}
 */
function joinRuns(runs, sheets) {
    /** @type {Map<string, Curve>} */
    const curves = new Map();
    for (const sheet of sheets)
        for (const key of Object.keys(sheet ? sheet.curves : {}))
            curves.set(key, { mean: [], low: [], high: [] });
    /** @type {number[]} */
    const times = [];
    /** @type {number[]} */
    const widths = [];
    runs.forEach((run, i) => {
        const sheet = sheets[i];
        const codes = Object.entries(sheet ? sheet.curves : {});
        const own = new Map(codes.map(([key, code]) => [key, decodeCurve(code)]));
        const count = Math.max(1, ...[...own.values()].map(curve => curve.mean.length));
        const width = (run.until - run.from) / count;
        /** @type {(time: number, weight: number, bucket: number) => void} */
        const add = (time, weight, bucket) => {
            times.push(time);
            widths.push(weight);
            curves.forEach((curve, key) => {
                const part = bucket >= 0 ? own.get(key) : undefined;
                curve.mean.push(part ? part.mean[bucket] : null);
                curve.low.push(part ? part.low[bucket] : null);
                curve.high.push(part ? part.high[bucket] : null);
            });
        };
        add(run.from, 0, 0);
        for (let bucket = 0; bucket < count; bucket++)
            add(run.from + (bucket + 0.5) * width, width, bucket);
        add(run.until, 0, count - 1);
        if (i + 1 < runs.length) add((run.until + runs[i + 1].from) / 2, 0, -1);
    });
    return { times, widths, curves };
}
