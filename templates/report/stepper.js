// @ts-check
"use strict";

/** @typedef {{title: string, columns: string[], rows: string[][], panels: Panel[]}} Panel */
/** @typedef {{panels: number[], tokens: [string, number][], elements: string[] | null, place: [number, number] | null}} Frame */
/** @typedef {{name: string, lines: Record<string, string>}} SourceFile */
/** @typedef {{frames: Frame[], panels: Panel[], files: SourceFile[], loop: number | null}} RunData */

/** @param {string} tag @param {string} text @param {string} className @returns {HTMLElement} */
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** A box with what differs from the one before it marked.
 * @param {Panel} panel @param {Panel | undefined} before @returns {HTMLElement} */
function box(panel, before) {
  const result = element("div", "", "box");
  const table = document.createElement("table");
  result.append(element("b", panel.title, before ? "" : "changed"), table);
  if (panel.columns.length) table.insertRow().append(...panel.columns.map((name) => element("th", name)));
  const old = before?.rows ?? [];
  const [oldRows, newKeys] = [new Set(old.map((row) => JSON.stringify(row))), new Set(panel.rows.map((row) => row[0]))];
  const byKey = new Map(old.map((row) => [row[0], row]));
  for (const row of panel.rows) {
    const earlier = oldRows.has(JSON.stringify(row)) ? row : byKey.get(row[0]);
    table.insertRow().append(...row.map((cell, at) => element("td", cell, earlier?.[at] === cell ? "" : "changed")));
  }
  for (const row of old.filter((gone) => !newKeys.has(gone[0]))) {
    table.insertRow().append(...row.map((cell) => element("td", cell, "gone")));
  }
  if (!table.rows.length && !panel.panels.length) result.append(element("span", "empty", "faint"));
  result.append(...boxes(panel.panels, before?.panels ?? []));
  return result;
}

/** @param {Panel[]} panels @param {Panel[]} before @returns {HTMLElement[]} */
function boxes(panels, before) {
  const byTitle = new Map(before.map((panel) => [panel.title, panel]));
  return panels.map((panel) => box(panel, byTitle.get(panel.title)));
}

/** Scrolls the pane, and never the page. @param {Element | undefined} target @returns {void} */
function reveal(target) {
  const pane = target?.closest(".pane");
  if (!target || !pane) return;
  const [inner, outer] = [target.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
  if (target instanceof SVGElement && (inner.left < outer.left || inner.right > outer.right)) {
    pane.scrollLeft += inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2;
  }
}

/** @param {HTMLElement} run @returns {(key: string) => boolean} What takes a key, and tells whether it was for it. */
function stepper(run) {
  /** @type {(selector: string) => HTMLElement} */
  const one = (selector) => /** @type {HTMLElement} */ (run.querySelector(selector));
  /** @type {(key: string) => Map<string, HTMLElement[]>} */
  const index = (key) => {
    const found = new Map();
    for (const item of run.querySelectorAll(`[data-${key}]`)) {
      const name = item.getAttribute(`data-${key}`);
      found.set(name, [...(found.get(name) ?? []), item]);
    }
    return found;
  };
  /** @type {RunData} */
  const data = JSON.parse(one("script").textContent ?? "");
  const [byStep, byId, last] = [index("step"), index("id"), data.frames.length - 1];
  const slider = /** @type {HTMLInputElement} */ (one("input"));
  let now = 0;

  /** @param {Frame} frame @returns {void} */
  function showSource(frame) {
    const [file, lit] = frame.place ? [data.files[frame.place[0]], frame.place[1]] : [undefined, 0];
    const lines = Object.entries(file?.lines ?? {}).filter(([number]) => Math.abs(Number(number) - lit) <= 40);
    one(".file").textContent = file?.name ?? "Source";
    one(".source").replaceChildren(...lines.map(([number, text]) => {
      const line = element("div", text, Number(number) === lit ? "now" : "");
      line.prepend(element("span", number));
      return line;
    }));
    reveal(one(".source .now") ?? undefined);
  }

  /** @param {number} step @returns {void} */
  function show(step) {
    now = Math.max(0, Math.min(last, step));
    const [frame, before] = [data.frames[now], data.frames[Math.max(0, now - 1)]];
    run.querySelectorAll(".now, .held").forEach((item) => item.classList.remove("now", "held"));
    const lit = [...(frame.elements ?? []).flatMap((id) => byId.get(id) ?? []), ...(byStep.get(String(now)) ?? [])];
    lit.forEach((item) => item.classList.add("now"));
    new Set(lit.map((item) => item.closest(".pane"))).forEach((pane) => reveal(lit.find((item) => pane?.contains(item))));
    for (const [id, count] of frame.tokens) {
      const token = byId.get(id)?.[0]?.querySelector(".token");
      token?.classList.add("held");
      token?.querySelector("text")?.replaceChildren(count > 1 ? String(count) : "");
    }
    const [panels, earlier] = [frame, before].map((it) => it.panels.map((at) => data.panels[at]));
    one(".state").replaceChildren(...boxes(panels, earlier));
    showSource(frame);
    slider.value = String(now);
    one("output").textContent = now ? `step ${now} of ${last}` : "the start";
  }

  /** @type {Record<string, () => number>} */
  const moves = {
    ArrowLeft: () => now - 1,
    ArrowRight: () => (now === last && data.loop !== null && data.loop < last ? data.loop + 1 : now + 1),
    Home: () => 0,
    End: () => last,
  };
  run.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target).closest("[data-step], [data-key], [data-tab], [data-fit]");
    const { step, key, tab, fit } = /** @type {HTMLElement | null} */ (target)?.dataset ?? {};
    if (tab) {
      run.querySelectorAll(".stage").forEach((stage, at) => stage.toggleAttribute("hidden", at !== Number(tab)));
      run.querySelectorAll("[data-tab]").forEach((button) => button.setAttribute("aria-pressed", String(button === target)));
    }
    if (fit) target?.setAttribute("aria-pressed", String(run.classList.toggle("fit")));
    if (target) show(key ? moves[key]() : Number(step ?? now));
  });
  slider.addEventListener("input", () => show(Number(slider.value)));
  // A wide picture starts whole, unless that would make its text too small to read.
  const [stage, picture] = [one(".stage"), one(".picture")];
  const scale = picture ? stage.clientWidth / picture.getBoundingClientRect().width : 1;
  if (scale < 1 && scale > 0.55) one("[data-fit]").click();
  show(last);
  return (key) => key in moves && (show(moves[key]()), true);
}

// Messages quote a model's text in backticks.
for (const holder of document.querySelectorAll("li, li b, li div, .why pre, .why b, summary, .verdicts p")) {
  for (const node of [...holder.childNodes]) {
    const parts = node.nodeType === Node.TEXT_NODE ? (node.textContent ?? "").split(/`([^`]+)`/) : [];
    if (parts.length > 1) node.replaceWith(...parts.map((part, at) => (at % 2 ? element("code", part) : part)));
  }
}

const runs = [...document.querySelectorAll("section")].map((run) => ({ run, press: stepper(run) }));

// The keys go to the run that has the focus, or else to the first one in sight.
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  const focused = runs.find(({ run }) => run.contains(document.activeElement));
  const chosen = focused ?? runs.find(({ run }) => run.getBoundingClientRect().bottom > innerHeight / 3);
  if (chosen?.press(event.key)) event.preventDefault();
});
