"use strict";
// User text is inserted only as text nodes. A query's results are rendered when it is first expanded.
// A system is identified by its index in `systems`. A rank of 0 means "not retrieved".
const PAGE_SIZE = 100;
const BASELINE = 0;
const getElement = (id) => document.getElementById(id);
const { systems, depth, maxGrade, queries } = JSON.parse(getElement("data").textContent);
let selectedSystem, matchingQueries;

function createElement(tagName, className, ...children) {
  const element = Object.assign(document.createElement(tagName), { className });
  element.append(...children);
  return element;
}

// The baseline's column shows the change to the selected system. Any other shows the change from the baseline.
function renderRankChange(result, system) {
  const comparedSystem = system === BASELINE ? selectedSystem : system;
  const [baselineRank, systemRank] = [result.ranks[BASELINE], result.ranks[comparedSystem]];
  if (baselineRank === systemRank) return "";
  if (!baselineRank) return createElement("span", "increase", "new");
  if (!systemRank) return createElement("span", "decrease", "dropped");
  const isPromoted = systemRank < baselineRank;
  const change = `${isPromoted ? "▲" : "▼"} ${Math.abs(baselineRank - systemRank)}`;
  const otherRank = system === BASELINE ? `to ${systemRank}` : `from ${baselineRank}`;
  return createElement("span", isPromoted ? "increase" : "decrease", `${change}, ${otherRank}`);
}

function renderResult(result, system) {
  const grade = createElement("span", result.byModel ? "grade model" : "grade", result.grade ?? "?");
  grade.style.setProperty("--grade-fraction", Math.max(result.grade ?? 0, 0) / maxGrade);
  grade.title = result.byModel ? "Model-labelled" : result.grade === null ? "No grade" : "From the qrels";
  const metadata = [`${result.ranks[system]}.`, grade, renderRankChange(result, system), createElement("span", "id", result.id)];
  const listItem = createElement("li", "", createElement("div", "metadata", ...metadata));
  listItem.dataset.id = result.id;
  if (result.text) {
    const text = listItem.appendChild(createElement("div", "text", result.text));
    text.onclick = () => text.classList.toggle("expanded");
  }
  return listItem;
}

function renderSystemColumn(query, system) {
  const topResults = query.results
    .filter(({ ranks }) => ranks[system] > 0 && ranks[system] <= depth)
    .sort((first, second) => first.ranks[system] - second.ranks[system]);
  const title = createElement("h3", "", `${systems[system]}: ${query.values[system].toFixed(3)} `);
  if (query.degraded[system]) title.append(createElement("span", "flag", "degraded"));
  if (!topResults.length) title.append(createElement("span", "flag", "no results"));
  const list = createElement("ol", "", ...topResults.map((result) => renderResult(result, system)));
  return createElement("section", "", title, list);
}

function renderSystemColumns(query) {
  const columnOrder = [...new Set([BASELINE, selectedSystem, ...systems.keys()])];
  const columns = createElement("div", "columns", ...columnOrder.map((system) => renderSystemColumn(query, system)));
  columns.onmouseover = (event) => {
    const hoveredId = event.target.closest("li")?.dataset.id;
    for (const listItem of columns.querySelectorAll("li")) {
      listItem.classList.toggle("highlighted", listItem.dataset.id === hoveredId);
    }
  };
  return columns;
}

const computeDelta = (query) => query.values[selectedSystem] - query.values[BASELINE];

function renderQueryRow(query) {
  const label = createElement("span", "", `${query.text} `, createElement("span", "id", `${query.id} `));
  if (query.degraded[selectedSystem]) label.append(createElement("span", "flag", "degraded"));
  const delta = computeDelta(query);
  const isComparison = selectedSystem !== BASELINE;
  const deltaText = isComparison ? (delta > 0 ? "+" : "") + delta.toFixed(3) : "";
  const summary = createElement(
    "summary", "query-row", label,
    createElement("span", "", isComparison ? query.values[BASELINE].toFixed(3) : ""),
    createElement("span", "", query.values[selectedSystem].toFixed(3)),
    createElement("span", delta > 0 ? "increase" : delta < 0 ? "decrease" : "", deltaText),
  );
  const details = createElement("details", "", summary);
  details.addEventListener("toggle", () => details.append(renderSystemColumns(query)), { once: true });
  return details;
}

function appendNextPage() {
  const list = getElement("queries");
  list.append(...matchingQueries.slice(list.childElementCount, list.childElementCount + PAGE_SIZE).map(renderQueryRow));
  getElement("count").textContent = `${list.childElementCount} of ${matchingQueries.length} queries`;
  getElement("next-page").hidden = list.childElementCount === matchingQueries.length;
}

function renderQueryList() {
  selectedSystem = Number(getElement("system").value);
  const getSortKey = {
    loss: computeDelta,
    gain: (query) => -computeDelta(query),
    lowest: (query) => query.values[selectedSystem],
    input: () => 0,
  }[getElement("sort").value];
  const searchText = getElement("search").value.trim().toLowerCase();
  matchingQueries = queries
    .filter((query) => `${query.text} ${query.id}`.toLowerCase().includes(searchText))
    .sort((first, second) => getSortKey(first) - getSortKey(second));
  document.querySelectorAll(".delta-plot").forEach((image, index) => (image.hidden = index + 1 !== selectedSystem));
  getElement("queries").replaceChildren();
  appendNextPage();
}

for (const id of ["system", "sort", "search"]) getElement(id).oninput = renderQueryList;
getElement("next-page").onclick = appendNextPage;
renderQueryList();
