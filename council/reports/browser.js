"use strict";
// Users' and models' text only ever becomes text nodes.

const PAGE = 60;
const MOST_BARS = 6;
const rows = JSON.parse(document.getElementById("data").textContent);
const [filters, search, list, detail] = ["filters", "search", "list", "detail"].map((id) => document.getElementById(id));
const threshold = Number(filters.dataset.uncertainBelow);

const isWrong = (row) => row.gold !== null && row.answer !== row.gold;
const FILTERS = {
  Wrong: isWrong,
  [`Uncertain (under ${Math.round(100 * threshold)}%)`]: (row) => row.confidence < threshold,
  "Overruled the majority": (row) => row.overruled !== null,
  Degraded: (row) => row.degraded,
};
const VERBS = { propose: "proposes", challenge: "challenges", concede: "concedes to", retract: "retracts", vote: "votes" };
const active = new Set();

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child !== null && child !== ""));
  return element;
}

const percent = (chance) => (chance > 0.9995 ? ">99.9%" : `${(100 * chance).toFixed(1)}%`);
const signed = (value) => (value === null ? "n/a" : (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2));
const spelled = (row, label) => (row.texts ? `${label} (${row.texts[row.labels.indexOf(label)]})` : label);

function track(start, length, className) {
  const fill = make("i", className);
  Object.assign(fill.style, { left: `${100 * start}%`, width: `${100 * length}%` });
  return make("span", "track", fill);
}

function outcome(row) {
  if (row.gold === null) return "";
  return isWrong(row) ? make("span", "bad", `✗ should be ${spelled(row, row.gold)}`) : make("span", "good", "✓ right");
}

function posteriorBars(row, chances) {
  const final = row.history.at(-1);
  const order = row.labels.map((_, index) => index).sort((a, b) => final[b] - final[a]);
  const shown = order.slice(0, MOST_BARS);
  if (row.score !== null) shown.sort((a, b) => a - b);
  const cells = shown.flatMap((index) => [
    make("span", "", spelled(row, row.labels[index])),
    track(0, chances[index], ""),
    make("span", "", percent(chances[index])),
  ]);
  return make("div", "bars", ...cells);
}

function moveView(row, [, seat, force, answer, author, argument]) {
  const whom = author !== null && author !== seat ? [make("b", "", author), " on "] : [];
  const said = [make("b", "", seat), " ", make("em", "", VERBS[force]), " ", ...whom, spelled(row, answer)];
  return make("div", `move ${force}`, ...said, argument && make("p", "", argument));
}

function contributions(row) {
  const parts = Object.entries(row.evidence);
  const widest = Math.max(0.01, ...parts.map(([, part]) => Math.abs(part.contribution)));
  const lines = parts.map(([seat, part]) => {
    const share = part.contribution / widest / 2;
    const cells = [
      seat,
      part.answer ?? "–",
      make("span", part.stance === "inverted" ? "bad" : "", part.stance ?? ""),
      signed(part.weight),
      signed(part.contribution),
      track(0.5 + Math.min(share, 0), Math.abs(share), share < 0 ? "bad" : "good"),
    ];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  });
  const headings = ["Seat", "Last said", "", "Weight", "To the lead", ""].map((text) => make("th", "", text));
  return make("table", "", make("tr", "", ...headings), ...lines);
}

function showDetail(row) {
  const overruled = row.overruled === null ? "" : ` · the majority said ${spelled(row, row.overruled)}`;
  const score = row.score === null ? "" : `· score ${row.score.toFixed(2)} `;
  const verdict = ["Verdict: ", make("b", "", spelled(row, row.answer)), ` at ${percent(row.confidence)} `, score, outcome(row)];
  const rounds = row.history.flatMap((chances, round) => {
    const moves = row.moves.filter((move) => move[0] === round).map((move) => moveView(row, move));
    return [
      make("h4", "", `Round ${round}, and the posterior after it`),
      make("div", "round", make("div", "", ...moves), posteriorBars(row, chances)),
    ];
  });
  detail.replaceChildren(
    make("h3", "", row.question || row.id),
    make("p", "", ...verdict, overruled),
    row.context && make("details", "muted", make("summary", "", "Context"), row.context),
    ...row.gaps.map((gap) => make("p", "note", `not calibrated: ${gap}`)),
    ...row.warnings.map((warning) => make("p", "note", warning)),
    ...rounds,
    make("h4", "", "Each seat's contribution"),
    contributions(row),
  );
  detail.scrollTop = 0;
}

function item(row) {
  const summary = make("small", "", `${row.answer} · ${percent(row.confidence)} `, outcome(row));
  const button = make("button", "item", make("span", "", row.question || row.id), summary);
  button.addEventListener("click", () => {
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    showDetail(row);
  });
  return button;
}

function appendPage(matches, start) {
  list.append(...matches.slice(start, start + PAGE).map(item));
  if (matches.length <= start + PAGE) return;
  const more = make("button", "more", `Show more of ${matches.length.toLocaleString()}`);
  more.addEventListener("click", () => {
    more.remove();
    appendPage(matches, start + PAGE);
  });
  list.append(more);
}

function refresh() {
  const words = search.value.trim().toLowerCase();
  const tests = [...active, (row) => `${row.id} ${row.question}`.toLowerCase().includes(words)];
  const matches = rows.filter((row) => tests.every((test) => test(row)));
  list.replaceChildren(matches.length ? "" : make("p", "muted", "No deliberation matches."));
  detail.replaceChildren();
  appendPage(matches, 0);
  list.scrollTop = 0;
  list.querySelector(".item")?.click();
}

for (const [name, test] of Object.entries(FILTERS)) {
  const button = make("button", "", `${name} · ${rows.filter(test).length.toLocaleString()}`);
  button.setAttribute("aria-pressed", "false");
  button.addEventListener("click", () => {
    if (!active.delete(test)) active.add(test);
    button.setAttribute("aria-pressed", String(active.has(test)));
    refresh();
  });
  filters.append(button);
}
search.addEventListener("input", refresh);
refresh();
