// Users' and models' text only ever becomes text nodes.

// Hebrew or Arabic words, with only spaces between them.
const RIGHT_TO_LEFT = /([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+(?: +[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+)*)/;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// A name keeps its own direction, and doesn't reorder its neighbours.
const named = (text) => make("bdi", "", text);
const passage = (tag, className, text) => Object.assign(make(tag, className, text), { dir: "auto" });
// One of our sentences, which already has names in it.
const sentence = (text) => text.split(RIGHT_TO_LEFT).map((part, index) => (index % 2 ? named(part) : part));
const joined = (parts, last = " and ") =>
  parts.map((part, index) => [index === 0 ? "" : index === parts.length - 1 ? last : ", ", part]);

// Halves go to the even digit, as in the terminal, so that two chances which add up to 1 still do.
function percent(chance) {
  if (chance >= 0.9995) return ">99.9%";
  const tenths = Number((1000 * chance).toFixed(6));
  return `${((tenths % 1 === 0.5 ? 2 * Math.round(tenths / 2) : Math.round(tenths)) / 10).toFixed(1)}%`;
}

function signed(value) {
  if (value === null) return "–";
  const digits = Math.abs(value).toFixed(2);
  return digits === "0.00" ? digits : (value < 0 ? "−" : "+") + digits;
}

function track(start, length, className) {
  const fill = make("i", className);
  Object.assign(fill.style, { left: `${100 * start}%`, width: `${100 * length}%` });
  return make("span", "track", fill);
}
