// Sorts a table by the column whose heading is clicked.

/** @param {HTMLTableRowElement} row @param {number} column @returns {number | string | null} */
function sortKeyOf(row, column) {
    const cell = row.cells[column];
    if (cell.dataset.value !== undefined) return Number(cell.dataset.value);
    return cell.querySelector(".none") ? null : cell.textContent;
}

/**
 * What is unknown comes last either way.
 * @param {HTMLTableElement} table @param {HTMLTableCellElement} heading
 */
function sortTable(table, heading) {
    const usual = heading.classList.contains("text") ? "ascending" : "descending";
    const reverse = usual === "ascending" ? "descending" : "ascending";
    const order = heading.getAttribute("aria-sort") === usual ? reverse : usual;
    for (const other of table.rows[0].cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    const rows = Array.from(table.tBodies[0].rows, row => ({
        row,
        key: sortKeyOf(row, heading.cellIndex),
    }));
    rows.sort(({ key: a }, { key: b }) => {
        if (a === null || b === null) return Number(a === null) - Number(b === null);
        const areNumbers = typeof a === "number" && typeof b === "number";
        const rising = areNumbers ? a - b : compareNames(String(a), String(b));
        return order === "ascending" ? rising : -rising;
    });
    table.tBodies[0].append(...rows.map(({ row }) => row));
}

function makeTablesSortable() {
    for (const table of document.querySelectorAll("table"))
        for (const heading of table.tBodies[0].rows.length > 1 ? table.rows[0].cells : []) {
            const button = element("button", "", ...heading.childNodes);
            button.title = "Sort by this";
            button.onclick = () => sortTable(table, heading);
            heading.append(button);
        }
}
