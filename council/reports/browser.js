// The list of deliberations, with its filters. Only the items in view exist, so its length costs nothing.

const ITEM_HEIGHT = 56;
const ITEMS_DRAWN = 40;
const UNCERTAIN_BELOW = 0.7;
const FILTERS = {
  wrong: ["Wrong", isWrong],
  uncertain: [`Under ${100 * UNCERTAIN_BELOW}% sure`, (row) => row.confidence < UNCERTAIN_BELOW],
  uncalibrated: ["Not calibrated", (row) => row.answer && !row.calibrated],
  abstained: ["Left to a human", (row) => row.abstained],
  tied: ["Tied", (row) => row.tied],
  overruled: ["Overruled the vote", overruledTheVote],
  overturned: ["Changed in debate", wasOverturned],
  deserted: ["A seat left the right answer", (row) => row.leftFirst],
  degraded: ["Degraded", (row) => row.degraded],
};

const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("data").textContent);
const [filters, search, list, items, place, detail] = ["filters", "search", "list", "items", "place", "detail"].map(byId);
const active = new Set();
let matches = [];
let chosen = 0;
let searchable = null;

// The id is not enough: a question may be played under several seeds, or served twice.
const keyOf = (row) => row.verdict ?? (row.seed ? `${row.id}/${row.seed}` : row.id);

function item(row, index) {
  const sure = row.confidence === undefined ? "" : ` · ${percent(row.confidence)}`;
  const said = row.tied ? "a tie" : named(row.answer ?? "no verdict");
  const summary = make("small", "", said, sure, " ", outcome(row, (_, label) => named(label)));
  const element = make("div", "item", passage("span", "", (row.question ?? row.id).slice(0, 200)), summary);
  Object.assign(element, { id: `item-${index}`, role: "option", ariaSelected: String(index === chosen) });
  Object.assign(element, { ariaPosInSet: String(index + 1), ariaSetSize: String(matches.length) });
  Object.assign(element.style, { top: `${index * ITEM_HEIGHT}px`, height: `${ITEM_HEIGHT}px` });
  element.addEventListener("click", () => choose(index));
  return element;
}

function drawItems() {
  const start = Math.max(0, Math.floor(list.scrollTop / ITEM_HEIGHT) - 5);
  const inView = matches.slice(start, start + ITEMS_DRAWN).map((row, offset) => item(row, start + offset));
  items.replaceChildren(...(matches.length ? inView : [make("p", "muted", "No deliberation matches.")]));
}

function show(index) {
  chosen = Math.max(0, Math.min(index, matches.length - 1));
  const top = chosen * ITEM_HEIGHT;
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ITEM_HEIGHT - list.clientHeight));
  drawItems();
  list.setAttribute("aria-activedescendant", `item-${chosen}`);
  place.textContent = matches.length ? `${(chosen + 1).toLocaleString()} of ${matches.length.toLocaleString()}` : "None";
  detail.replaceChildren(matches.length ? detailView(matches[chosen]) : "");
  detail.scrollTop = 0;
}

function choose(index) {
  show(index);
  remember();
}

// Finds the matches again, and returns the place among them of the row with this key.
function filter(key) {
  const words = search.value.trim().toLowerCase();
  const textOf = (row) => [row.id, row.verdict, row.fit, row.time, row.question, row.notices].join(" ").toLowerCase();
  if (words) searchable ??= rows.map(textOf);
  const passes = (row) => [...active].every((name) => FILTERS[name][1](row));
  matches = rows.filter((row, index) => passes(row) && (!words || searchable[index].includes(words)));
  items.style.height = `${matches.length * ITEM_HEIGHT}px`;
  for (const button of filters.children) button.ariaPressed = String(active.has(button.name));
  return matches.findIndex((row) => keyOf(row) === key);
}

const refresh = () => choose(filter(matches[chosen] && keyOf(matches[chosen])));

// The state is in the address, to be sent to others. It is in the history too, as a link to a section replaces that.
function remember(inTheAddress = true) {
  const state = { row: matches[chosen] && keyOf(matches[chosen]), show: [...active].join(), search: search.value };
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value)).toString();
  try {
    history.replaceState(query, "", inTheAddress ? `#deliberations?${query}` : undefined);
  } catch {
    // A sandboxed frame has no history, and Safari limits how often it may change.
  }
}

function restore() {
  const linked = location.hash.split("?")[1];
  const state = new URLSearchParams(linked ?? history.state ?? "");
  const offered = [...filters.children].map((button) => button.name);
  active.clear();
  for (const name of (state.get("show") ?? "").split(",")) if (offered.includes(name)) active.add(name);
  search.value = state.get("search") ?? "";
  show(filter(state.get("row")));
  if (linked !== undefined && history.state === null) byId("deliberations").scrollIntoView();
}

for (const [name, [label, test]] of Object.entries(FILTERS)) {
  const count = rows.filter(test).length;
  if (!count) continue;
  const button = make("button", "", `${label} · ${count.toLocaleString()}`);
  Object.assign(button, { name, tabIndex: filters.children.length ? -1 : 0 });
  button.addEventListener("click", () => {
    if (!active.delete(name)) active.add(name);
    refresh();
  });
  filters.append(button);
}

// The filters are one Tab stop, and so is the list. The arrow keys move within them.
filters.addEventListener("focusin", (event) => {
  for (const button of filters.children) button.tabIndex = button === event.target ? 0 : -1;
});
filters.addEventListener("keydown", (event) => {
  const next = { ArrowRight: event.target.nextElementSibling, ArrowLeft: event.target.previousElementSibling }[event.key];
  if (!next || event.altKey) return;
  event.preventDefault();
  next.focus();
});
list.addEventListener("keydown", (event) => {
  const page = Math.floor(list.clientHeight / ITEM_HEIGHT);
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: rows.length, Home: -rows.length }[event.key];
  if (!step) return;
  event.preventDefault();
  choose(chosen + step);
});
list.addEventListener("scroll", drawItems);
search.addEventListener("input", refresh);
addEventListener("hashchange", () => (location.hash.includes("?") ? restore() : remember(false)));
restore();
