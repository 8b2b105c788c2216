// @ts-check
"use strict";

/** @typedef {{title: string, columns: string[], rows: string[][], panels: Panel[]}} Panel */
/** @typedef {[number, number]} Place The number of a file, and a line. */
/** @typedef {[string, Place][]} Writers By the name of a change, the statement that made it. */

/** @param {string} tag @param {string} text @param {string} className @returns {HTMLElement} */
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** A box with what differs from the one before it marked.
 * @param {Panel} panel @param {Panel | undefined} before @param {Writers} writers @returns {HTMLElement} */
function box(panel, before, writers) {
  const result = element("div", "", "box");
  const table = document.createElement("table");
  result.append(element("b", panel.title, before ? "" : "changed"), table);
  if (panel.columns.length) table.insertRow().append(...panel.columns.map((name) => element("th", name)));
  /** @type {(key: string, cells: HTMLElement[]) => void} */
  const addRow = (key, cells) => {
    const [row, writer] = [table.insertRow(), writers.find(([name]) => name.startsWith(`${panel.title}[${key}]`))];
    row.append(...cells);
    if (writer) Object.assign(row, { title: "Show the line that wrote it" }).dataset.place = writer[1].join(" ");
  };
  const old = before?.rows ?? [];
  const [oldRows, newKeys] = [new Set(old.map((row) => JSON.stringify(row))), new Set(panel.rows.map((row) => row[0]))];
  const byKey = new Map(old.map((row) => [row[0], row]));
  for (const row of panel.rows) {
    const earlier = oldRows.has(JSON.stringify(row)) ? row : byKey.get(row[0]);
    addRow(row[0], row.map((cell, at) => element("td", cell, earlier?.[at] === cell ? "" : "changed")));
  }
  for (const row of old.filter((gone) => !newKeys.has(gone[0]))) {
    addRow(row[0], row.map((cell) => element("td", cell, "gone")));
  }
  if (!table.rows.length && !panel.panels.length) result.append(element("span", "empty", "faint"));
  result.append(...boxes(panel.panels, before?.panels ?? [], writers));
  return result;
}

/** @param {Panel[]} panels @param {Panel[]} before @param {Writers} writers @returns {HTMLElement[]} */
function boxes(panels, before, writers) {
  const byTitle = new Map(before.map((panel) => [panel.title, panel]));
  return panels.map((panel) => box(panel, byTitle.get(panel.title), writers));
}

/** Sets what is in backticks as code, and puts words in the place of identifiers that an editor has made up.
 * @param {Element} root @param {Record<string, string>} names @returns {void} */
function typeset(root, names) {
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), /** @type {Text[]} */ ([])];
  while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
  for (const node of nodes.filter((it) => !it.parentElement?.closest("script, code, .source, .code, .statement, .command"))) {
    const text = node.data.replace(/[\w-]{8,}(\.[\w-]+)*/g, (word) => (Object.hasOwn(names, word) ? names[word] : word));
    const parts = node.parentElement?.closest("svg") ? [text] : text.split(/`([^`]+)`/);
    if (parts.length > 1 || text !== node.data) node.replaceWith(...parts.map((part, at) => (at % 2 ? element("code", part) : part)));
  }
}
