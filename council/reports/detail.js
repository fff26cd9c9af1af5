// One row in full: what was judged, the verdict, and how it came about.

const MOST_BARS = 6;
const MOST_NAMED = 4;
const LONGEST_INLINE = 80;
const VERBS = {
  propose: "proposes",
  challenge: "challenges",
  concede: "concedes to",
  retract: "retracts",
  vote: "votes",
  blank: "gives no answer",
};

const seatName = (seat) => make("b", "", named(seat));

function spelled(row, label) {
  const text = row.texts?.find(([own]) => own === label)?.[1];
  return text && text !== label && text.length <= LONGEST_INLINE ? [named(label), " (", named(text), ")"] : [named(label)];
}

function seatNames(seats) {
  const more = seats.length - MOST_NAMED;
  return joined(more > 1 ? [...seats.slice(0, MOST_NAMED).map(seatName), `${more} others`] : seats.map(seatName));
}

function outcome(row, spell = spelled) {
  if (!row.gold || !row.answer) return "";
  if (row.split?.includes(row.answer)) return make("span", "muted", "the raters are split");
  const golds = joined((row.split ?? [row.gold]).map((gold) => spell(row, gold)), " or ");
  return isWrong(row) ? make("span", "bad", "✗ labelled ", golds) : make("span", "good", "✓ as labelled");
}

function headline(row) {
  if (!row.answer) return make("p", "verdict bad", "No verdict");
  const bold = (label) => make("b", "", spelled(row, label));
  const sure = row.confidence === undefined ? "" : ` at ${percent(row.confidence)}`;
  const said = row.tied
    ? ["A tie between ", joined(row.tied.map(bold)), `${sure}; `, named(row.answer), " is given, as it is listed first"]
    : [row.abstained ? "Best guess: " : "Verdict: ", bold(row.answer), sure];
  const score = row.score === undefined ? "" : ` · score ${row.score.toFixed(2)}`;
  const badge = make("span", row.calibrated ? "badge" : "badge warn", row.calibrated ? "calibrated" : "not calibrated");
  return make("p", "verdict", row.abstained && "For a person to decide. ", said, score, " ", badge, " ", outcome(row));
}

function facts(row) {
  const stored = row.origin === "stored";
  const rating = ([rater, gold]) => [named(rater), ": ", named(gold)];
  const entries = [
    ["Label", row.heldOut ? "held out, and not shown" : !row.answer && row.gold],
    ["Raters", Object.keys(row.raters ?? {}).length > 1 && joined(Object.entries(row.raters).map(rating), ", ")],
    ["In the old run", row.worse && (row.worse[0] || "no verdict")],
    ["Verdict", stored ? row.verdict : row.origin === "table" ? "as in the table" : "worked out here"],
    ["Given", row.time],
    ["Rule", row.rule],
    ["Fit", stored && (row.fit ?? (row.calibrated ? "the table's own labels" : "no saved fit"))],
    ["Feedback", row.feedbackTime],
    ["Not ruled out", row.abstained && row.answerSet && joined(row.answerSet.map(named), ", ")],
  ].filter(([, value]) => value);
  const entry = ([name, value]) =>
    make("div", "", make("dt", "", name), make("dd", "", typeof value === "string" ? named(value) : value));
  return make("dl", "facts", entries.map(entry));
}

function voteInWords(row) {
  if (!row.vote || !row.answer) return "";
  const [leaders, votes, voters] = row.vote;
  const answers = joined(leaders.map((label) => spelled(row, label)));
  if (leaders.length > 1) return make("li", "", "The seats' last answers were tied between ", answers, ".");
  if (!overruledTheVote(row)) return "";
  const who = 2 * votes > voters ? "the majority" : "the largest group";
  return make("li", "", `Against the verdict, ${who} said `, answers, ` (${votes} of ${voters}).`);
}

function debateInWords(row) {
  const lines = [];
  if (row.leftFirst) {
    const followers = row.leftLater ? ["; ", seatNames(row.leftLater), " left it later"] : "";
    lines.push([seatNames(row.leftFirst), " left the right answer first", followers, "."]);
  }
  if (row.earlier && row.answer) {
    const [opening, chances] = row.earlier[0];
    const before = percent(chances[row.labels.indexOf(opening)]);
    const effect = opening === row.gold ? ", and spoiled it" : row.answer === row.gold ? ", and mended it" : "";
    lines.push(
      wasOverturned(row)
        ? ["The later rounds changed the verdict from ", spelled(row, opening), ` (${before})${effect}.`]
        : [`The later rounds kept the verdict, and took it from ${before} to ${percent(row.confidence)}.`],
    );
  }
  const against = (row.seats ?? []).filter((part) => part.stance.endsWith("later moves inverted"));
  if (against.length) {
    lines.push(["The later moves of ", seatNames(against.map((part) => part.seat)), " count against what they back."]);
  }
  return lines.map((line) => make("li", "", line));
}

function posteriorBars(row, chances) {
  if (!chances) return "";
  const order = row.labels.map((_, index) => index).sort((a, b) => row.posterior[b] - row.posterior[a]);
  const atStake = [row.gold, row.answer, ...(row.earlier ?? []).map(([answer]) => answer)];
  const shown = order.filter((index, rank) => rank < MOST_BARS || atStake.includes(row.labels[index]));
  if (row.score !== undefined) shown.sort((a, b) => a - b);
  const cells = shown.map((index) => {
    const isGold = row.labels[index] === row.gold;
    const name = make("span", isGold ? "good" : "", isGold && "✓ ", spelled(row, row.labels[index]));
    return [name, track(0, chances[index], isGold ? "good" : ""), make("span", "", percent(chances[index]))];
  });
  const others = order.filter((index) => !shown.includes(index));
  if (others.length) {
    const rest = others.reduce((sum, index) => sum + chances[index], 0);
    const name = `${others.length} ${others.length > 1 ? "others" : "other"}`;
    cells.push([make("span", "muted", name), track(0, rest, "muted"), make("span", "muted", percent(rest))]);
  }
  return make("div", "bars", cells);
}

function moveView(row, [, seat, force, answer, author, argument]) {
  const whom = author !== null && author !== seat ? [seatName(author), " on "] : [];
  const said = [seatName(seat), " ", make("em", "", VERBS[force]), " ", whom, answer !== null && spelled(row, answer)];
  return make("div", `move ${force}`, said, argument && passage("p", "", argument));
}

function changeView(row, [, seat, old, now, after]) {
  const tone = old === row.gold ? "bad" : now === row.gold ? "good" : "";
  const lead = after.length ? [", after ", seatNames(after)] : ", on its own";
  return make("div", "change", seatName(seat), make("span", tone, " went from ", named(old), " to ", named(now)), lead);
}

function roundViews(row) {
  const moves = row.moves ?? [];
  const last = Math.max(row.earlier?.length ?? 0, moves.at(-1)?.[0] ?? 0);
  // Bare votes need no second list.
  const isInTheSum = !last && row.lead && !moves.some((move) => move.at(-1));
  return Array.from({ length: moves.length ? last + 1 : 0 }, (_, round) => {
    const inRound = (records) => records.filter((record) => record[0] === round);
    const said = inRound(isInTheSum ? [] : moves).map((move) => moveView(row, move));
    const changed = inRound(row.changes ?? []).map((change) => changeView(row, change));
    const bars = posteriorBars(row, round === last ? row.posterior : row.earlier?.[round][1]);
    return [
      make("h4", "", isInTheSum ? "The chances" : `${round ? `Round ${round}` : "First answers"}${bars ? ", and the chances after that" : ""}`),
      make("div", "round", make("div", "", said, changed), bars),
    ];
  });
}

function contributions(row) {
  const seats = (row.seats ?? []).filter((part) => part.adds !== null || part.stance || part.weight !== null);
  if (!seats.length) return "";
  const [rival, total, unit] = row.lead ?? [];
  const amounts = [...seats.map((part) => part.adds), ...(row.terms ?? []).map(([, term]) => term), total ?? 0];
  const widest = Math.max(0.01, ...amounts.map(Math.abs));
  const line = (className, name, amount) => {
    const share = amount / widest / 2;
    const bar = track(0.5 + Math.min(share, 0), Math.abs(share), share < 0 ? "bad" : "good");
    return make("tr", className, make("td", "", name), make("td", "amount", signed(amount)), make("td", "", bar));
  };
  const seatLine = (part) => {
    const weight = part.weight === null ? "" : `weight ${signed(part.weight)}`;
    const stance = part.stance && make("span", part.stance.endsWith("inverted") ? "bad" : "", part.stance);
    const [first, last] = part.said;
    const said = first !== undefined && ["said ", named(first), last === undefined ? [] : [" and then ", named(last)]];
    const about = [said, stance, weight].filter(Boolean);
    return line("", [seatName(part.seat), " ", make("small", "", joined(about, ", "))], part.adds);
  };
  const lead = row.lead && [`Total: ${unit} for `, named(row.answer), " over ", named(rival)];
  const lines = [seats.map(seatLine), (row.terms ?? []).map(([name, term]) => line("term", name, term))];
  return [
    make("h4", "", lead ? "How it adds up" : "Each seat's part"),
    make("table", "sum", lines, lead && line("total", lead, total)),
  ];
}

// What the seats read. Long options, such as a pair's two answers, stand side by side.
function judgedView(row) {
  const images = (row.images ?? []).map((fingerprint) => data.images[fingerprint]);
  const passages = [row.context, row.question].filter(Boolean).map((text) => laidOut(text, images, data.headings));
  const isLong = row.texts?.some(([, text]) => text.length > LONGEST_INLINE || text.includes("[image "));
  const option = ([label, text]) => make("div", "", passage("h2", "", label), value(text, images));
  return make("div", "judged", passages, isLong && make("div", "pair", row.texts.map(option)));
}

function linkTo(row, ...text) {
  return Object.assign(make("a", "", text), { href: `#rows?${new URLSearchParams(placeOf(row))}` });
}

// The same row on the other criteria, and the other systems' answers to its prompt.
function relatives(row) {
  const list = (title, others, field) => {
    const link = (other) => linkTo(other, named(other[field]), ": ", named(other.answer ?? "no verdict"));
    return others.length && make("p", "relatives", title, joined(others.slice(0, 30).map(link), ", "));
  };
  const criteria = rows.filter((x) => x.key === row.key && x.criterion !== row.criterion);
  const rivals = row.prompt && row.system ? rows.filter((x) => answerTheSame(x, row) && x.system !== row.system) : [];
  return [list("On the other criteria: ", criteria, "criterion"), list("On this prompt: ", rivals, "system")];
}

function detailView(row) {
  const story = [voteInWords(row), ...debateInWords(row)].filter(Boolean);
  return make(
    "div",
    "",
    make("h3", "name", nameOf(row), " ", linkTo(row, "Link")),
    headline(row),
    facts(row),
    (row.notices ?? []).map(([, message]) => make("p", "note", sentence(message))),
    judgedView(row),
    data.shared[row.before]?.question && make("details", "more", make("summary", "", "What it said in the old run"), judgedView(data.shared[row.before])),
    relatives(row),
    story.length && make("ul", "story", story),
    contributions(row),
    roundViews(row),
  );
}
