// Any two systems: their figures as side_by_side.py words them, and the prompts on which their verdicts differ.

const MOST_APART = 20;
const LONGEST_HEADING = 16;
const [firstMenu, secondMenu] = ["first", "second"].map(byId);

function pairLine({ title, figures, gaps }, places, names) {
  const name = (place) => named(names[places.indexOf(place)]);
  const figure = (place) => make("td", "", figures[place] && [figures[place][0], make("small", "", figures[place][1])]);
  const gap = gaps.find(([one, other]) => places.includes(one) && places.includes(other));
  const [one, other, size, higher] = gap ?? [];
  const finding = higher
    ? make("b", "", name(higher > 0 ? one : other), " is higher")
    : { 0: "Can't tell", null: "No interval", undefined: "They can't be compared" }[higher];
  const detail = gap && passage("small", "", [name(one), `: ${size}`]);
  return make("tr", "", make("td", "", named(title)), places.map(figure), make("td", "prose", finding, detail));
}

function answersApart(one, other) {
  const keyOf = (row) => JSON.stringify([row.prompt, row.criterion]);
  const answersOf = (system) => rows.filter((row) => row.system === system && row.prompt && row.answer);
  const others = new Map(answersOf(other).map((row) => [keyOf(row), row]));
  const pairs = answersOf(one).map((row) => [row, others.get(keyOf(row))]);
  const apart = pairs.filter(([own, its]) => its && own.answer !== its.answer);
  const sureness = (pair) => Math.min(...pair.map((row) => row.confidence ?? 1));
  apart.sort((a, b) => sureness(b) - sureness(a));
  const side = (row) => make("div", "", linkTo(row, nameOf(row)), headline(row), judgedView(row));
  const view = (pair) => {
    const [own, its] = pair.map((row) => [named(row.system), ": ", named(row.answer)]);
    const title = [named(pair[0].id), pair[0].criterion && [" on ", named(pair[0].criterion)], " · ", own, " · ", its];
    return make("details", "more", make("summary", "", title), make("div", "pair", pair.map(side)));
  };
  if (!apart.length) return "";
  const shown = apart.length > MOST_APART ? `, the ${MOST_APART} surest` : "";
  return make("details", "more", make("summary", "", `Where their verdicts differ${shown}`), apart.slice(0, MOST_APART).map(view));
}

function showPair() {
  const places = [firstMenu.selectedIndex, secondMenu.selectedIndex];
  const names = places.map((place) => data.pairs.systems[place]);
  if (places[0] === places[1]) {
    byId("pair").replaceChildren(make("p", "muted", "Choose two that differ."));
    return byId("apart").replaceChildren();
  }
  const headings = names.some((name) => name.length > LONGEST_HEADING) ? ["First", "Second"] : names;
  const head = make("tr", "", ["", ...headings, "Difference"].map((name) => make("th", "", named(name))));
  const box = make("div", "scroll", make("table", "", head, data.pairs.lines.map((line) => pairLine(line, places, headings))));
  const legend = headings === names ? [] : names.map((name, n) => make("p", "", make("b", "", headings[n]), ": ", named(name)));
  byId("pair").replaceChildren(...legend, box);
  stackIfTooWide(box);
  byId("apart").replaceChildren(answersApart(...names));
}

function pairState() {
  const isUsual = firstMenu.selectedIndex === 0 && secondMenu.selectedIndex === 1;
  return isUsual ? {} : { first: firstMenu.value, second: secondMenu.value };
}

function restorePair(state) {
  const missing = [];
  for (const [usual, menu] of [firstMenu, secondMenu].entries()) {
    if (state.has(menu.id)) menu.value = state.get(menu.id);
    if (menu.selectedIndex < 0) missing.push(named(state.get(menu.id)));
    if (menu.selectedIndex < 0) menu.selectedIndex = usual;
  }
  showPair();
  if (missing.length) byId("pair").prepend(make("p", "note", "The link names ", joined(missing), ", which this page lacks."));
}

function startPair() {
  for (const [usual, menu] of [firstMenu, secondMenu].entries()) {
    options(menu, data.pairs.systems.map((name) => [name, name]));
    menu.selectedIndex = usual;
    menu.addEventListener("change", () => {
      showPair();
      remember();
    });
  }
}
