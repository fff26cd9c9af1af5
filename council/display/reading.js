// Lays out the text that the seats read. There, a value of several lines is quoted with "> " under its heading, so
// nothing within a value or a turn can pass for another heading.

const SPEAKER = /^(?:(?:system|developer|user|human|assistant|gpt|model|tool|function)(?: thinks| refuses| \(\w+\))?|\S+ calls .+|tool (?:result|error).*)$/;

// The unquoted lines of a text, each with the lines that are quoted under it.
function entriesIn(text) {
  const entries = [];
  for (const line of text.split("\n")) {
    if (entries.length && /^>( |$)/.test(line)) entries.at(-1).quoted.push(line.slice(2));
    else entries.push({ line, quoted: [] });
  }
  return entries.map(({ line, quoted }) => {
    const [, heading, rest] = (quoted.length ? /^(.+): ?()$/s : /^(.+?): (.*)$/s).exec(line) ?? [];
    return { line, quoted, heading, body: quoted.length ? quoted.join("\n") : rest };
  });
}

const isConversation = (entries) => entries.every((x) => x.heading) && entries.some((x) => SPEAKER.test(x.heading));
const plainName = (name) => name.toLowerCase().replace(/[\s_]+/g, "");

// A text, with each image in the place of its marker.
function withImages(text, images) {
  const parts = text.split(/(\[image \d+\])/).map((part, index) => {
    const src = index % 2 && images[part.slice(7, -1) - 1];
    if (!src) return part;
    if (!src.startsWith("data:")) return `[an image at ${src}]`;
    const image = Object.assign(make("img"), { src, alt: part });
    image.onclick = () => image.classList.toggle("whole");
    return image;
  });
  return passage("p", "text", parts);
}

// JSON on several lines, unless parsing would change it, as it does a long number.
function indented(text) {
  try {
    const value = JSON.parse(text);
    const isSame = JSON.stringify(value).replace(/\s/g, "") === text.replace(/\s/g, "");
    return isSame && text.length > 60 ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}

function turn({ heading, body }, images) {
  const kinds = { tool: /^(tool|function)| calls /, aside: /^(system|developer)| thinks$/, asks: /^(user|human)/ };
  const kind = Object.keys(kinds).find((name) => kinds[name].test(heading)) ?? "answers";
  return make("section", `turn ${kind}`, passage("h3", "", heading), withImages(kind === "tool" ? indented(body) : body, images));
}

// One value: a conversation, or else text just as it was written.
function value(text, images) {
  const entries = entriesIn(text);
  return isConversation(entries) ? entries.map((entry) => turn(entry, images)) : withImages(text, images);
}

// A whole question. A line of it that begins with one of the `headings` is a column's.
function laidOut(text, images, headings) {
  const blocks = [];
  let plain = [];
  const add = (...more) => {
    if (plain.join("").trim()) blocks.push(withImages(plain.join("\n").replace(/^\n+|\n+$/g, ""), images));
    blocks.push(more);
    plain = [];
  };
  for (const entry of entriesIn(`\n${text}`)) {
    const { line, quoted, heading, body } = entry;
    const isColumn = heading && headings.some((name) => plainName(name) === plainName(heading));
    if (heading && !isColumn && SPEAKER.test(heading)) add(turn(entry, images));
    else if (isColumn || (heading && quoted.length)) add(make("section", "", passage("h2", "", heading), value(body, images)));
    else {
      plain.push(line);
      if (quoted.length) add(make("section", isConversation(entriesIn(body)) ? "" : "quoted", value(body, images)));
    }
  }
  add();
  return blocks;
}
