// From projects to sessions to threads, and the costliest misses. `replay/sessions.py` makes the data.
const data = held.data;
const MAX_LISTED_MISSES = 500;
const picked = { project: null, thread: 0 };

const rowOf = (columns, row) => Object.fromEntries(Object.entries(columns).map(([key, values]) => [key, values[row]]));
const rowsOf = (columns, isWanted = () => true) =>
  columns.usd.flatMap((_, row) => (isWanted(row) ? [rowOf(columns, row)] : []));
const total = (values) => values.reduce((sum, value) => (value === null ? sum : sum + value), null);
const runningTotals = (growth, sum = 0) => growth.map((step) => (sum += step));
const dearestFirst = (a, b) => b.usd - a.usd || b.tokens - a.tokens;
const inDollars = (units) => (units === null ? null : units / data.units_a_dollar);
const note = (text) => element("p", { className: "note" }, text);
const code = (text) => element("code", {}, text);
const part = (level, title, ...children) => element("section", {}, element(`h${level}`, {}, title), ...children);
const folded = (title, ...children) => element("details", {}, element("summary", {}, title), ...children);
const named = ({ name }) => data.names[name].replace(/^./, (first) => first.toUpperCase());
for (const columns of data ? [data.context, data.logged_misses, ...data.misses.flat()] : [])
  columns.thread = runningTotals(columns.thread);
const threads = data && rowsOf(data.threads).map((thread, number) => ({ ...thread, number }));

// Choosing redraws the levels from `first` down, so that those above stay sorted, and takes the keyboard to `next`.
function link(text, choice, next, first = next) {
  function onclick() {
    Object.assign(picked, choice());
    const row = this.closest("#sessions tr");
    for (const other of row?.parentNode.rows ?? []) other.classList.toggle("chosen", other === row);
    const below = Object.keys(levels).slice(Object.keys(levels).indexOf(first));
    for (const level of below) document.getElementById(`level-${level}`).replaceWith(drawLevel(level, chosenOptions()));
    plotShown();
    const heading = Object.assign(document.querySelector(`#level-${next} h3`), { tabIndex: -1 });
    heading.focus({ preventScroll: true });
    heading.scrollIntoView();
  }
  return element("button", { type: "button", onclick }, code(text));
}

function grouped(members, key) {
  const groups = new Map();
  for (const thread of members) groups.get(thread[key])?.push(thread) ?? groups.set(thread[key], [thread]);
  const cost = (group) => total(group.map((thread) => thread.usd));
  return [...groups.values()].sort((a, b) => cost(b) - cost(a));
}

// The columns that projects, sessions and threads share. Each row is a list of threads.
function billColumns({ mode, prices }) {
  const sum = (valueOf) => (group) => total(group.map(valueOf));
  const parts = data.replayed[prices][mode];
  const replays = parts.map((_, withLayers) => [
    `${prices ? "Estimate, cache" : "Cache"} ${data.modes[mode]}, ${withLayers ? "with" : "no"} layers`,
    sum(({ number }) => inDollars(total(parts.slice(0, 1 + withLayers).map((costs) => costs[number])))),
    dollars,
  ]);
  return [
    ["Started", (group) => group.map((thread) => thread.start).sort()[0]],
    ["Requests", sum((thread) => thread.requests), fixed],
    ["Tokens sent", sum((thread) => thread.tokens), tokens],
    ["In the logs", sum((thread) => inDollars(thread.usd)), dollars],
    ...replays,
  ];
}

const levels = {
  projects(chosen) {
    const projects = grouped(threads, "project");
    const choice = (group) => ({ project: group[0].project, thread: grouped(group, "session")[0][0].number });
    const name = (group) => link(group[0].project, () => choice(group), "sessions");
    const sessions = (group) => grouped(group, "session").length;
    const columns = [["Project", name], ...billColumns(chosen).toSpliced(1, 0, ["Sessions", sessions, fixed])];
    return ["Projects", table(columns, projects, ([first]) => first.project === picked.project)];
  },

  sessions(chosen) {
    const members = threads.filter((thread) => [null, thread.project].includes(picked.project));
    const name = ([first]) => link(first.session, () => ({ thread: first.number }), "threads");
    const isOpen = ([first]) => first.session === threads[picked.thread].session;
    const found = table([["Session", name], ...billColumns(chosen)], grouped(members, "session"), isOpen);
    if (picked.project === null) return ["Sessions", found];
    return [
      [
        "Sessions of project ",
        code(picked.project),
        " ",
        link("show all", () => ({ project: null }), "sessions", "projects"),
      ],
      found,
    ];
  },

  threads(chosen) {
    const { session } = threads[picked.thread];
    const members = threads.filter((thread) => thread.session === session).map((thread) => [thread]);
    const name = ([thread]) => [
      link(thread.id, () => ({ thread: thread.number }), "thread"),
      element("small", {}, thread.kind),
    ];
    const isOpen = ([thread]) => thread.number === picked.thread;
    return [["Threads of session ", code(session)], table([["Thread", name], ...billColumns(chosen)], members, isOpen)];
  },

  thread(chosen) {
    const thread = threads[picked.thread];
    const own = (columns) => rowsOf(columns, (row) => columns.thread[row] === thread.number).sort(dearestFirst);
    const filled = table(
      [
        ["Kind of text", (row) => [named(row), element("small", {}, data.meanings[row.name])]],
        ["Tokens", (row) => row.tokens, tokens],
        ["Cost", (row) => inDollars(row.usd), dollars],
      ],
      own(data.context),
    );
    const sides = missSides(chosen).map(({ title, misses, sameTokens }) => {
      const found = own(misses);
      return part(4, title, timeline(thread, found, sameTokens), missesTable(found, []));
    });
    return [
      ["Thread ", code(thread.id), `: ${thread.kind}, ${count(thread.requests, "request")}`],
      note(`${data.miss} Its extra cost is what it cost beyond a read.`),
      element("div", { className: "columns" }, sides),
      switchesOf(thread, chosen.mode),
      part(4, "What filled its prompts in the logs, counted each time that it was sent", filled),
    ];
  },
};

// The logs' misses, and the replay's. A large input has the replay's for the logs' own models alone.
function missSides({ mode, prices }) {
  const table = data.misses[prices] ? prices : 0;
  const models = table ? `, estimated for ${data.tables[table]}` : prices ? ", on the logs' own models" : "";
  const title = `Replayed with cache ${data.modes[mode]} and no layers${models}`;
  return [
    { title: "As in the logs", misses: data.logged_misses, sameTokens: true },
    { title, misses: data.misses[table][mode], sameTokens: !table },
  ];
}

function missesTable(misses, where) {
  const pause = (seconds) => (seconds ? duration(seconds) : "none");
  const columns = [
    ["Cause", named],
    ...where,
    ["Request", (miss) => miss.request, fixed],
    ["Pause before", (miss) => miss.gap_s, pause],
    ["Tokens", (miss) => miss.tokens, tokens],
    ["Extra cost", (miss) => inDollars(miss.usd), dollars],
  ];
  const meanings = new Set(misses.map((miss) => `${named(miss)}: ${data.meanings[miss.name]}.`));
  return misses.length ? [table(columns, misses), note([...meanings].join(" "))] : note("No misses.");
}

// Another model counts tokens in its own way, so its misses are marked, and not drawn to the prompts' scale.
function timeline(thread, misses, sameTokens) {
  const start = total(data.threads.requests.slice(0, thread.number)) ?? 0;
  const own = (values) => values.slice(start, start + thread.requests);
  let number;
  const requests = own(data.prompt_growth.map((_, place) => (number = data.request_numbers[place] ?? number + 1)));
  const sizes = own(runningTotals(data.prompt_growth));
  const hovertext = misses.map(
    (miss) => `request ${miss.request}: ${tokens(miss.tokens)} missed, ${data.names[miss.name]}`,
  );
  const missed = {
    name: "Missed the cache",
    x: misses.map((miss) => miss.request),
    marker: { color: "#d55e00" },
    hovertext,
  };
  const marks = sameTokens
    ? { type: "bar", y: misses.map((miss) => miss.tokens), width: Math.max(0.8, sizes.length / 200) }
    : { mode: "markers", y: missed.x.map((request) => sizes[requests.indexOf(request)]) };
  const shape =
    sizes.length > 150
      ? { fill: "tozeroy", mode: "none", fillcolor: "#9aa6cf" }
      : { type: "bar", marker: { color: "#9aa6cf" } };
  const prompts = {
    name: "Tokens sent",
    x: requests,
    y: sizes,
    hovertemplate: "request %{x}: %{y:,} tokens<extra></extra>",
  };
  const layout = { ...data.layout, xaxis: { ...data.layout.xaxis, dtick: sizes.length < 8 ? 1 : null } };
  const traces = [
    { ...prompts, ...shape, zorder: -1 },
    { ...missed, ...marks, hoverinfo: "text" },
  ];
  return chart({ data: traces, layout }, "The tokens sent at each request, and the misses");
}

function switchesOf(thread, mode) {
  const own = data.switches.filter((each) => each[0] === mode && each[1] === thread.number);
  const lines = own.map(([, , request, to, why]) => element("li", {}, `Request ${fixed(request)}, to ${to}: ${why}.`));
  return own.length && folded(`When ${data.modes[mode]} changed how long it caches text`, element("ul", {}, lines));
}

const drawLevel = (level, chosen) => Object.assign(part(3, ...levels[level](chosen)), { id: `level-${level}` });

drawers.sessions = (chosen) => [
  note(data.left_out),
  ...(threads.length ? Object.keys(levels) : []).map((level) => drawLevel(level, chosen)),
];

drawers.misses = (chosen) =>
  missSides(chosen).map(({ title, misses }) => {
    const costliest = rowsOf(misses).sort(dearestFirst);
    const open = ({ thread }) => link(threads[thread].id, () => ({ project: null, thread }), "thread", "projects");
    const listed = missesTable(costliest.slice(0, MAX_LISTED_MISSES), [["Thread", open]]);
    const rest =
      costliest.length > MAX_LISTED_MISSES && note(`The ${MAX_LISTED_MISSES} costliest of ${fixed(costliest.length)}.`);
    return part(3, `The costliest, ${title[0].toLowerCase()}${title.slice(1)}`, listed, rest);
  });
