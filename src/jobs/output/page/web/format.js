// Figures for axes and legends, and the making of elements.

/**
 * @typedef {Object} Unit
 * @property {(value: number) => string} show
 * @property {number} least the lowest top of an axis, so that next to nothing looks like that
 * @property {number[]} [steps] between ticks, if not decimal
 */

/** @param {number} value @returns {string} to three significant digits, or all the whole ones */
function showNumber(value) {
    return value.toLocaleString(
        "en-US",
        value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
    );
}

/** @param {number} bytes @returns {string} */
function showBytes(bytes) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = 0;
    for (; bytes >= 1023.5 && unit + 1 < units.length; unit++) bytes /= 1024;
    return `${showNumber(bytes)} ${units[unit]}`;
}

/** @param {number} seconds @param {number} precision in seconds @returns {string} "1h 20m" */
function showDuration(seconds, precision) {
    let left = Math.round(seconds * (precision < 1 ? 1000 : 1)) * (precision < 1 ? 1 : 1000);
    if (left < 1000) return left === 0 ? "0" : `${left}ms`;
    const parts = [];
    for (const [name, size] of /** @type {[string, number][]} */ ([["h", 3.6e6], ["m", 6e4]])) {
        if (left >= size) parts.push(Math.floor(left / size) + name);
        left %= size;
    }
    if (left > 0) parts.push(`${left / 1000}s`);
    return parts.join(" ");
}

/** @param {string} suffix @param {number} least @returns {Unit} */
function plainUnit(suffix, least) {
    return { show: value => showNumber(value) + suffix, least };
}

const POWERS_OF_TWO = Array.from({ length: 64 }, (_, power) => 2 ** power);

const UNITS = {
    cpus: plainUnit("", 1),
    hours: plainUnit(" h", 0.01),
    gibHours: plainUnit(" GiB h", 0.01),
    kilowattHours: plainUnit(" kWh", 0.001),
    celsius: plainUnit(" °C", 10),
    /** @type {Unit} */
    share: { show: value => `${showNumber(Math.round(value * 1e4) / 100)}%`, least: 0.1 },
    /** @type {Unit} */
    bytes: { show: showBytes, least: 2 ** 20, steps: POWERS_OF_TWO },
    /** @type {Unit} */
    byteRate: { show: value => `${showBytes(value)}/s`, least: 2 ** 16, steps: POWERS_OF_TWO },
    /** @type {Unit} */
    megahertz: { show: value => `${showNumber(value / 1000)} GHz`, least: 1000 },
    /** @type {Unit} */
    watts: {
        show: watts => (watts < 999.5 ? `${showNumber(watts)} W` : `${showNumber(watts / 1e3)} kW`),
        least: 10,
    },
};

/**
 * Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
}

const RULER = document.createElement("canvas").getContext("2d");

/** @param {string} text @param {string} font @returns {number} in CSS pixels */
function textWidth(text, font) {
    if (!RULER) return 0;
    RULER.font = font;
    return Math.ceil(RULER.measureText(text).width);
}

/** @param {string} name of a variable of page.css @returns {string} */
function colour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

const PALETTE = ["blue", "orange", "green", "purple", "pink", "teal", "brown", "yellow"];

/** @param {string} a @param {string} b @returns {number} with node2 before node10 */
function compareNames(a, b) {
    return a.localeCompare(b, "en", { numeric: true });
}
