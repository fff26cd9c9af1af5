// The list of rows, with its filters and its order. Only the items in view exist, so its length costs nothing.

const ITEMS_DRAWN = 40;
const UNCERTAIN_BELOW = 0.7;
const FILTERS = {
  failed: ["No verdict", (row) => !row.answer],
  wrong: ["Differs from its label", isWrong],
  worse: ["Likely got worse", (row) => row.worse],
  unlabelled: ["No label", (row) => !row.gold && !row.heldOut],
  uncertain: [`Under ${100 * UNCERTAIN_BELOW}% sure`, (row) => row.confidence < UNCERTAIN_BELOW],
  uncalibrated: ["Not calibrated", (row) => row.answer && !row.calibrated],
  abstained: ["Left to a person", (row) => row.abstained],
  tied: ["Tied", (row) => row.tied],
  overruled: ["Overruled the vote", overruledTheVote],
  overturned: ["Changed in debate", wasOverturned],
  deserted: ["A seat left the right answer", (row) => row.leftFirst],
  degraded: ["A seat failed or gave no vote", (row) => row.degraded],
};
// Each order's name, and the number that it sorts by. Rows that have none come last.
const ORDERS = {
  unsure: ["Least sure first", (row) => row.confidence],
  sure: ["Surest first", (row) => -row.confidence],
  low: ["Lowest score first", (row) => row.score],
  high: ["Highest score first", (row) => -row.score],
  worse: ["Most likely worse first", (row) => row.worse && -row.worse[1]],
};
const MENUS = { system: ["system", "Every system"], criterion: ["criterion", "Every criterion"], verdict: ["answer", "Every verdict"] };

const [filters, search, sort, list, items, place, detail] = ["filters", "search", "sort", "list", "items", "place", "detail"].map(byId);
const active = new Set();
let matches = [];
let chosen = null;
let itemHeight = 0;
let searchable = null;

function item(row, index) {
  const sure = row.confidence === undefined ? "" : ` · ${percent(row.confidence)}`;
  const said = row.tied ? "a tie" : row.answer ? named(row.answer) : make("span", "bad", "no verdict");
  const summary = make("small", "", said, sure, " ", outcome(row, (_, label) => named(label)));
  const start = row.question && passage("span", "start", row.question.slice(0, 200).replace(/^(> ?)+/gm, ""));
  const element = make("div", "item", make("b", "", nameOf(row)), start, summary);
  Object.assign(element, { id: `item-${index}`, role: "option", ariaSelected: String(row === chosen) });
  Object.assign(element, { ariaPosInSet: String(index + 1), ariaSetSize: String(matches.length) });
  element.style.top = `${index * itemHeight}px`;
  element.addEventListener("click", () => choose(row));
  return element;
}

// Names are never cut, since they may differ only in the middle. So every item is as tall as the longest needs.
function measureItems() {
  const longest = (length) => rows.reduce((one, other) => (length(other) > length(one) ? other : one));
  const { id, system, seed, criterion } = longest((row) => [row.id, row.system, row.criterion].join().length);
  const { answer, gold } = longest((row) => [row.answer, isWrong(row) && row.gold].join().length);
  const question = rows.some((row) => row.question) && "?";
  const sample = item({ id, system, seed, criterion, answer, gold, question, confidence: 0.5 }, 0);
  items.replaceChildren(sample);
  itemHeight = Math.min(Math.max(sample.offsetHeight, 32), 160) + 14;
}

function drawItems() {
  const start = Math.max(0, Math.floor(list.scrollTop / itemHeight) - 5);
  const inView = matches.slice(start, start + ITEMS_DRAWN).map((row, offset) => item(row, start + offset));
  for (const element of inView) element.style.height = `${itemHeight}px`;
  items.style.height = `${matches.length * itemHeight}px`;
  items.replaceChildren(...(matches.length ? inView : [make("p", "muted", "No row matches.")]));
}

function show(row) {
  chosen = row;
  const index = matches.indexOf(row);
  const top = Math.max(index, 0) * itemHeight;
  items.style.height = `${matches.length * itemHeight}px`;
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + itemHeight - list.clientHeight));
  drawItems();
  list.setAttribute("aria-activedescendant", `item-${index}`);
  place.textContent = `${row ? `${(index + 1).toLocaleString()} of ` : ""}${matches.length.toLocaleString()}`;
  detail.replaceChildren(row ? detailView(row) : "");
  detail.scrollTop = 0;
}

function choose(row) {
  show(row);
  remember();
}

function textOf(row) {
  const spoken = (row.moves ?? []).map((move) => move.at(-1));
  const ids = [row.id, row.verdict && `chatcmpl-${row.verdict}`, row.system, row.fit, row.time];
  return [ids, row.question, row.context, row.texts, row.answer, spoken, row.notices].join(" ").toLowerCase();
}

function findMatches() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) searchable ??= rows.map(textOf);
  const wanted = Object.entries(MENUS).map(([id, [field]]) => [field, byId(id).value]).filter(([, value]) => value);
  const passes = (row) => [...active].every((name) => FILTERS[name][1](row)) && wanted.every(([field, value]) => row[field] === value);
  matches = rows.filter((row, index) => passes(row) && words.every((word) => searchable[index].includes(word)));
  if (sort.value) {
    const number = (row) => (Number.isFinite(ORDERS[sort.value][1](row)) ? ORDERS[sort.value][1](row) : Number.MAX_VALUE);
    matches.sort((one, other) => number(one) - number(other));
  }
  for (const button of filters.children) button.ariaPressed = String(active.has(button.name));
}

function refresh() {
  findMatches();
  choose(matches.includes(chosen) ? chosen : matches[0]);
}

function browserState() {
  const menus = [...Object.keys(MENUS), "sort"].map((id) => [id, byId(id).value]);
  return { ...(chosen && placeOf(chosen)), show: [...active].join(), search: search.value, ...Object.fromEntries(menus) };
}

function restoreBrowser(state) {
  const offered = [...filters.children].map((button) => button.name);
  active.clear();
  for (const name of (state.get("show") ?? "").split(",")) if (offered.includes(name)) active.add(name);
  search.value = state.get("search") ?? "";
  for (const menu of [...Object.keys(MENUS), "sort"].map(byId)) {
    menu.value = state.get(menu.id) ?? "";
    menu.selectedIndex = Math.max(menu.selectedIndex, 0);
  }
  findMatches();
  const [key, criterion] = [state.get("row"), state.get("on")];
  if (!key) return show(matches[0]);
  const candidates = rows.filter((row) => !criterion || row.criterion === criterion);
  const found = candidates.find((row) => row.key === key) ?? candidates.find((row) => row.verdict === key);
  // The row may no longer pass the link's filters.
  if (found && !matches.includes(found)) return restoreBrowser(new URLSearchParams(placeOf(found)));
  show(found);
  if (!found) detail.append(make("p", "note", "The link is to the row ", named(key), ", which is not on this page."));
}

function startBrowser() {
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
  for (const [id, [field, all]] of Object.entries(MENUS)) {
    const values = [...new Set(rows.map((row) => row[field]))].filter(Boolean).sort();
    options(byId(id), [["", all], ...values.map((value) => [value, value])]);
    byId(id).hidden = values.length < 2 || values.length > 500;
    byId(id).addEventListener("change", refresh);
  }
  const orders = Object.entries(ORDERS).filter(([, [, number]]) => rows.some((row) => Number.isFinite(number(row))));
  options(sort, [["", "In the file's order"], ...orders.map(([value, [name]]) => [value, name])]);
  sort.addEventListener("change", () => {
    findMatches();
    choose(matches[0]);
  });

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
    const page = Math.floor(list.clientHeight / itemHeight);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: rows.length, Home: -rows.length }[event.key];
    if (!step) return;
    event.preventDefault();
    choose(matches[Math.max(0, Math.min(matches.indexOf(chosen) + step, matches.length - 1))]);
  });
  list.addEventListener("scroll", drawItems);
  search.addEventListener("input", refresh);
  measureItems();
  whenItsWidthChanges(list, () => {
    measureItems();
    drawItems();
  });
}
