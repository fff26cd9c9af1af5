// A rater's way through the rows, their progress, and the file that they save.

const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("data").textContent);
const { rows, columns, cantTell } = sheet;
const STORE = `council labels ${sheet.sheet} `;

// `work` has each gold and note under its row's key, so it holds for a larger sheet too.
let rater = null;
let work = {};
let place = 0;
let current = 0;
let isUnsaved = false;
// Each rater's work, for as long as the page is open.
const inMemory = new Map();

const rowKey = (row) => row.lines[0][columns.key];
const goldKey = (row, ask) => `gold ${row.lines[ask.line][columns.key]} ${ask.criterion}`;
const noteKey = (row) => `note ${rowKey(row)}`;
const storeOf = (name) => STORE + name.normalize("NFKC").toLowerCase();
const goldOf = (row, ask) => work[goldKey(row, ask)] ?? "";
const isDone = (row) => row.asks.every((ask) => goldOf(row, ask));

function stored(action) {
  try {
    return action();
  } catch {
    byId("storage").hidden = false;
    return null;
  }
}

// What another tab has stored counts too, unless storing has failed, and left it behind.
function refresh() {
  if (byId("storage").hidden) work = stored(() => JSON.parse(localStorage.getItem(storeOf(rater)))) ?? work;
}

function keep(key, text) {
  refresh();
  work[key] = text;
  inMemory.set(storeOf(rater), work);
  stored(() => localStorage.setItem(storeOf(rater), JSON.stringify(work)));
}

function welcome() {
  rater = null;
  stored(() => sessionStorage.removeItem(STORE));
  byId("about").textContent = rows.length
    ? `There are ${rows.length} rows, in a random order, so you may stop at any point. Then press Save, and send the file back. Nothing leaves this device by itself.`
    : "There is nothing to label.";
  const known = stored(() => Object.keys(localStorage).filter((key) => key.startsWith(STORE)).map((key) => JSON.parse(localStorage[key]).name));
  const buttons = (known ?? []).sort().map((name) => Object.assign(make("button", "", "Go on as ", named(name)), { type: "button", onclick: () => start(name) }));
  byId("known").replaceChildren(...buttons);
  byId("name").value = "";
  byId("start").disabled = !rows.length;
  byId("work").hidden = true;
  byId("welcome").hidden = false;
  byId("name").focus();
}

function start(name) {
  work = inMemory.get(storeOf(name)) ?? stored(() => JSON.parse(localStorage.getItem(storeOf(name)))) ?? {};
  rater = work.name ?? name;
  keep("name", rater);
  stored(() => sessionStorage.setItem(STORE, rater));
  byId("rater").replaceChildren(named(rater));
  byId("welcome").hidden = true;
  byId("work").hidden = false;
  byId("name").blur();
  const last = rows.findIndex((row) => rowKey(row) === work.place);
  const open = rows.findIndex((row) => !isDone(row));
  // The end of a smaller sheet is no place to go on from.
  go(last < 0 || (work.size !== rows.length && open >= 0) ? Math.max(open, 0) : last);
}

function go(to) {
  if (to < 0 || to >= rows.length) return;
  place = to;
  const row = rows[place];
  keep("place", rowKey(row));
  keep("size", rows.length);
  byId("row").replaceChildren(...row.texts.map((text, number) => material(row, text, number)));
  byId("asks").replaceChildren(...row.asks.map((ask, number) => question(row, ask, number)));
  byId("note").value = work[noteKey(row)] ?? "";
  scrollTo(0, 0);
  byId("asks").parentNode.scrollTop = 0;
  turnTo(Math.max(row.asks.findIndex((ask) => !goldOf(row, ask)), 0));
}

const imagesOf = (text) => text.images.map((name) => sheet.images[name]);

function material(row, text, number) {
  const images = imagesOf(text);
  const criteria = row.asks.filter((ask) => ask.text === number).map((ask) => ask.criterion);
  const items = text.items.map((item, side) => make("div", "", make("h2", "", `Response ${"AB"[side]}`), value(item, images)));
  return make(
    "section",
    "",
    row.texts.length > 1 && make("h2", "", "For ", joined(criteria.map(named))),
    text.passages.map((part) => make("section", "passage", laidOut(part, images, sheet.headings))),
    items.length > 0 && make("div", "pair", items),
  );
}

// Each choice's key: its own name if all are one letter or digit, and otherwise its number.
function keysOf(ask) {
  const names = ask.choices.map(([, name]) => name.toLowerCase());
  const areKeys = names.every((name) => /^[0-9a-m]$/.test(name)) && new Set(names).size === names.length;
  return areKeys ? names : names.map((_, number) => "1234567890"[number]);
}

function question(row, ask, number) {
  const keys = keysOf(ask);
  const button = (gold, key, className, ...content) => {
    const element = make("button", className, key && make("kbd", "", key), content);
    element.dataset.gold = gold;
    // The second click of a double one would land on the next row.
    element.onclick = (event) => event.detail < 2 && answer(number, gold);
    return element;
  };
  const choices = ask.choices.map(([gold, name, text], index) =>
    button(gold, keys[index], "", passage("b", "", name), text && text !== name && withImages(text, imagesOf(row.texts[ask.text]))),
  );
  const isPair = row.texts[ask.text].items.length > 0;
  const isLong = isPair || ask.choices.some(([, name, text]) => (text && text !== name) || name.length > 24);
  const about = Object.hasOwn(sheet.criteria, ask.criterion) && sheet.criteria[ask.criterion];
  return make(
    "fieldset",
    "",
    passage("legend", "", ask.criterion || (isPair ? "Which is better?" : "Your answer")),
    about && passage("p", "text", about),
    !choices.length && entry(row, ask, number),
    make("div", isLong ? "choices long" : "choices", choices, button(cantTell, "?", "unsure", "Can't tell")),
  );
}

function entry(row, ask, number) {
  const input = Object.assign(make("input"), { dir: "auto", ariaLabel: ask.criterion || "Your answer", autocomplete: "off" });
  input.value = goldOf(row, ask) === cantTell ? "" : goldOf(row, ask);
  input.oninput = () => record(goldKey(row, ask), input.value.trim());
  const form = make("form", "entry", input, make("button", "", "Next"));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (goldOf(row, ask)) answer(number, goldOf(row, ask));
  };
  return form;
}

function record(key, text) {
  keep(key, text);
  isUnsaved = true;
  update();
}

// Moves on to the next criterion or row. After a correction it stays, so that the change is seen.
function answer(number, gold) {
  const row = rows[place];
  const ask = row.asks[number];
  const isCorrection = isDone(row) && gold !== goldOf(row, ask);
  record(goldKey(row, ask), gold);
  const open = row.asks.map((_, step) => (number + step) % row.asks.length).find((x) => !goldOf(row, row.asks[x]));
  if (open !== undefined) turnTo(open, true);
  else if (isCorrection || place === rows.length - 1) turnTo(number);
  else go(place + 1);
}

function turnTo(number, scrolls = false) {
  current = Math.min(Math.max(number, 0), rows[place].asks.length - 1);
  const element = byId("asks").children[current];
  element.querySelector("input")?.focus({ preventScroll: true });
  if (scrolls) element.scrollIntoView({ block: "nearest" });
  update();
}

function update() {
  const row = rows[place];
  [...byId("asks").children].forEach((element, number) => {
    element.classList.toggle("current", number === current);
    for (const button of element.querySelectorAll("[data-gold]")) {
      button.setAttribute("aria-pressed", button.dataset.gold === goldOf(row, row.asks[number]));
    }
  });
  const done = rows.map(isDone);
  const count = done.filter(Boolean).length;
  done.forEach((is, number) => (byId("place").options[number].text = `${number + 1}${is ? " ✓" : ""}`));
  byId("place").selectedIndex = place;
  byId("count").textContent = `${count} of ${rows.length} done`;
  Object.assign(byId("progress"), { max: rows.length, value: count });
  byId("back").disabled = place === 0;
  byId("next").disabled = place === rows.length - 1;
  byId("finished").hidden = count < rows.length && !(done[place] && place === rows.length - 1);
  byId("finished").textContent =
    count < rows.length ? `Row ${done.indexOf(false) + 1} still lacks an answer.` : "Every row is done. Press Save, and send the file back.";
}

// A cell of the CSV. An apostrophe keeps a spreadsheet from running it, and is taken off when the file is read.
function cell(text) {
  const isFormula = /^'*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])/.test(text);
  const isNumber = /^[+-](?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?%?$/.test(text);
  return `"${isFormula && !isNumber ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function save() {
  refresh();
  const header = [...new Set([columns.key, columns.rater, ...columns.golds, columns.note, ...Object.keys(rows[0].lines[0])])];
  const lines = rows.flatMap((row) =>
    row.lines.map((line, number) => {
      const cells = { ...line, [columns.rater]: rater, [columns.note]: work[noteKey(row)] };
      for (const ask of row.asks) if (ask.line === number) cells[ask.column] = goldOf(row, ask);
      return header.map((name) => cells[name] ?? "");
    }),
  );
  const text = [header, ...lines].map((cells) => `${cells.map(cell).join(",")}\r\n`).join("");
  const link = make("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  const page = decodeURIComponent(location.pathname.split("/").pop()).replace(/\.html?$/i, "");
  link.download = `${page || "sheet"}-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv`;
  link.click();
  isUnsaved = false;
}

function onKey(event) {
  if (!rater || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) return event.key === "Escape" ? event.target.blur() : undefined;
  const ask = rows[place].asks[current];
  const actions = new Map([
    ["arrowleft", () => go(place - 1)],
    ["arrowright", () => go(place + 1)],
    ["?", () => answer(current, cantTell)],
    ["n", () => byId("note").focus()],
    ["delete", () => answer(current, "")],
    ["backspace", () => answer(current, "")],
    ...keysOf(ask).map((key, index) => [key, () => answer(current, ask.choices[index][0])]),
  ]);
  if (rows[place].asks.length > 1) {
    actions.set("arrowup", () => turnTo(current - 1, true)).set("arrowdown", () => turnTo(current + 1, true));
  }
  const action = actions.get(event.key.toLowerCase());
  if (!action) return;
  event.preventDefault();
  // A key that is held down would label rows that nobody has read.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
}

byId("rubric").hidden = !sheet.rubric.length;
byId("rubric").lastChild.append(...sheet.rubric.map((text) => passage("p", "text", text)));
byId("place").append(...rows.map(() => make("option")));
byId("place").onchange = ({ target }) => (target.blur(), go(target.selectedIndex));
byId("back").onclick = () => go(place - 1);
byId("next").onclick = () => go(place + 1);
byId("rater").onclick = welcome;
byId("save").onclick = save;
byId("note").oninput = ({ target }) => record(noteKey(rows[place]), target.value);
byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("name").value.trim().replace(/\s+/g, " ");
  if (name) start(name);
};
addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => isUnsaved && !byId("storage").hidden && event.preventDefault());

const returning = stored(() => sessionStorage.getItem(STORE));
if (returning && rows.length) start(returning);
else welcome();
