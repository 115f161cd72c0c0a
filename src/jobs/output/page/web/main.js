const dataElement = /** @type {HTMLScriptElement} */ (document.getElementById("data"));
/** @type {Report | Usage} */
const pageData = JSON.parse(dataElement.text);
if (pageData.page === "report") drawReport(pageData);
else drawUsage(pageData);
makeTablesSortable();
