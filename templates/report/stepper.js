// @ts-check

/** @typedef {{panels: number[] | null, tokens: [string, number][], elements: string[] | null, place: Place | null, writers: Writers}} Frame */
/** @typedef {{name: string, lines: Record<string, string>}} SourceFile */
/** @typedef {{frames: Frame[], panels: Panel[], files: SourceFile[], names: Record<string, string>, loop: number | null}} RunData */
/** @typedef {{run: HTMLElement, show: (step: number) => void, press: (key: string) => boolean}} Stepper */

/** Below this scale, labels are too small to read. */
const LEGIBLE = 0.85;

/** Scrolls the pane, and never the page. @param {Element | null | undefined} target @returns {void} */
function reveal(target) {
  const pane = target?.closest(".pane");
  if (!target || !pane) return;
  const [inner, outer] = [target.getBoundingClientRect(), pane.getBoundingClientRect()];
  const margin = target instanceof SVGElement ? 45 : 0;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    pane.scrollTop += inner.top - outer.top - Math.max(margin, (outer.height - inner.height) / 2);
  }
  if (margin && (inner.left < outer.left + margin || inner.right > outer.right - margin)) {
    pane.scrollLeft += inner.left - outer.left - Math.max(margin, (outer.width - inner.width) / 2);
  }
  pinNames(pane);
}

/** Keeps the names of a chart's lifelines at the top of its pane. @param {Element} pane @returns {void} */
function pinNames(pane) {
  const names = /** @type {SVGGElement | null} */ (pane.querySelector(".names"));
  if (names) names.style.transform = `translateY(${pane.scrollTop / scaleOf(pane)}px)`;
}

/** @param {Element} pane @returns {number} */
function scaleOf(pane) {
  return Number(pane.getAttribute("data-scale") ?? 1);
}

/** `start` fits a picture only if it stays legible. @param {Element} pane @param {string} how @returns {void} */
function zoom(pane, how) {
  const picture = /** @type {SVGSVGElement | null} */ (pane.querySelector(".picture"));
  if (!picture || !pane.clientWidth) return;
  const [width, height] = [picture.width.baseVal.value, picture.height.baseVal.value];
  const fit = Math.min(1, (pane.clientWidth - 2) / width);
  const scale = { in: scaleOf(pane) * 1.25, out: scaleOf(pane) / 1.25, fit }[how] ?? (fit >= LEGIBLE ? fit : 1);
  pane.setAttribute("data-scale", String(scale));
  Object.assign(picture.style, { width: `${width * scale}px`, height: `${height * scale}px` });
}

/** @param {HTMLElement} run @returns {Stepper} */
function stepper(run) {
  /** @type {(selector: string) => HTMLElement} */
  const one = (selector) => /** @type {HTMLElement} */ (run.querySelector(selector));
  /** @type {(key: string) => Map<string, Element[]>} */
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

  /** @param {number[] | null} place @returns {void} */
  function showSource(place) {
    const [file, lit] = place ? [data.files[place[0]], place[1]] : [undefined, 0];
    const lines = Object.entries(file?.lines ?? {}).filter(([number]) => Math.abs(Number(number) - lit) <= 40);
    one(".file").textContent = file?.name ?? "Source";
    one(".source").replaceChildren(...lines.map(([number, text]) => {
      const line = element("div", text, Number(number) === lit ? "now" : "");
      line.prepend(element("span", number));
      return line;
    }));
    reveal(one(".source .now"));
  }

  /** @param {Frame} frame @param {Frame} before @returns {void} */
  function showState(frame, before) {
    const [panels, earlier] = [frame.panels, before.panels ?? frame.panels].map((it) => it?.map((at) => data.panels[at]));
    const missing = element("p", "The page has the states only at the start and at the end of so long a run.", "faint");
    one(".state").replaceChildren(...(panels && earlier ? boxes(panels, earlier, frame.writers) : [missing]));
    typeset(one(".state"), data.names);
  }

  /** @param {number} step @returns {void} */
  function show(step) {
    now = Math.max(0, Math.min(last, step));
    const frame = data.frames[now];
    run.querySelectorAll(".now, .held").forEach((item) => item.classList.remove("now", "held"));
    const lit = [...(frame.elements ?? []).flatMap((id) => byId.get(id) ?? []), ...(byStep.get(String(now)) ?? [])];
    lit.forEach((item) => item.classList.add("now"));
    for (const [id, count] of frame.tokens) {
      const token = byId.get(id)?.[0]?.querySelector(".token");
      token?.classList.add("held");
      token?.querySelector("text")?.replaceChildren(count > 1 ? String(count) : "");
    }
    // The view follows the token that the step has moved, or else what the step is about.
    for (const pane of run.querySelectorAll(".stage, .steps")) {
      reveal(lit.find((item) => pane.contains(item)) ?? pane.querySelector(".held"));
      reveal(pane.querySelector(".now .held"));
      if (!now && !pane.querySelector(".held")) pane.scrollTo(0, 0);
    }
    showState(frame, data.frames[Math.max(0, now - 1)]);
    showSource(frame.place);
    slider.value = String(now);
    one("output").textContent = now ? `step ${now} of ${last}` : "the start";
  }

  /** The address names the step, so that it can be passed on. @param {number} step @returns {void} */
  function go(step) {
    show(step);
    history.replaceState(null, "", `#${run.id}-step-${now}`);
  }

  /** @type {Record<string, () => number>} */
  const moves = {
    ArrowLeft: () => now - 1,
    ArrowRight: () => (now === last && data.loop !== null && data.loop < last ? data.loop + 1 : now + 1),
    Home: () => 0,
    End: () => last,
  };
  run.addEventListener("click", (event) => {
    /** @type {(key: string) => string | null | undefined} */
    const given = (key) => /** @type {Element} */ (event.target).closest(`[data-${key}]`)?.getAttribute(`data-${key}`);
    const [step, key, tab, how, place] = ["step", "key", "tab", "zoom", "place"].map(given);
    if (tab) {
      run.querySelectorAll(".stage").forEach((stage, at) => stage.toggleAttribute("hidden", at !== Number(tab)));
      run.querySelectorAll("[data-tab]").forEach((button, at) => button.setAttribute("aria-pressed", String(at === Number(tab))));
    }
    if (tab || how) zoom(one(".stage:not([hidden])"), how ?? "start");
    if (step || key || tab || how) go(key ? moves[key]() : Number(step ?? now));
    if (place) {
      showSource(place.split(" ").map(Number));
      one(".source").scrollIntoView({ block: "nearest" });
    }
  });
  slider.addEventListener("input", () => go(Number(slider.value)));
  run.querySelectorAll(".stage").forEach((pane) => pane.addEventListener("scroll", () => pinNames(pane)));
  typeset(run, data.names);
  zoom(one(".stage"), "start");
  show(last);
  return { run, show, press: (key) => key in moves && (go(moves[key]()), true) };
}

document.querySelectorAll("body > :not(section, script)").forEach((part) => typeset(part, {}));
const steppers = [...document.querySelectorAll("section")].map(stepper);

/** @returns {void} */
function openAddress() {
  const [, id, step] = location.hash.match(/^#(run-\d+)-step-(\d+)$/) ?? [];
  const named = steppers.find(({ run }) => run.id === id);
  named?.show(Number(step));
  named?.run.scrollIntoView();
}
addEventListener("hashchange", openAddress);
openAddress();

// The keys go to the run that fills most of the window.
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  /** @type {(stepper: Stepper) => number} */
  const inView = ({ run }) => Math.min(run.getBoundingClientRect().bottom, innerHeight) - Math.max(run.getBoundingClientRect().top, 0);
  const [chosen] = steppers.filter((it) => inView(it) > 0).sort((a, b) => inView(b) - inView(a));
  if (chosen?.press(event.key)) event.preventDefault();
});

// Paper cannot be unfolded.
/** @type {Element[]} */
let folded = [];
addEventListener("beforeprint", () => (folded = [...document.querySelectorAll("details:not([open])")]).forEach((it) => it.toggleAttribute("open", true)));
addEventListener("afterprint", () => folded.forEach((it) => it.toggleAttribute("open", false)));
