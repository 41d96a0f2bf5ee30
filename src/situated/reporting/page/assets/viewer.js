"use strict";
// The episode viewer. Users' names reach the page through textContent, and a figure through `plain`.
(function (view) {
  if (!view) return;
  const INK = "#1b1f24", GREY = "#6a737d", RULE = "#e3e6ea", GREEN = "#009e73";
  const colour = (outcome) => DATA.looks[outcome][0];
  const range = (count, first = 0) => Array.from({ length: count }, (_, place) => first + place);

  function make(name, properties = {}, ...children) {
    const element = Object.assign(document.createElement(name), properties);
    element.append(...children);
    return element;
  }

  function channel(episode, name, index = 0) {
    const all = new Float32Array(Uint8Array.from(atob(episode.signals[name]), (each) => each.charCodeAt(0)).buffer);
    const length = episode.steps - episode.first + (name === "state");
    return Array.from(all.subarray(index * length, (index + 1) * length), (x) => (Number.isFinite(x) ? x : null));
  }

  const controllers = [...new Set(view.episodes.map((each) => each.controller))];
  const episodesOf = (controller, arm) => view.episodes.filter((each) => each.controller === controller && each.arm === arm);
  const partner = (episode, controller, arm) =>
    episodesOf(controller, arm).find((each) => each.task === episode.task && each.seed === episode.seed);
  const manyTasks = view.episodes.some((each) => each.task);
  const title = (each) => each.episode ?? (manyTasks ? `task ${view.tasks[each.task] ?? each.task}, ` : "") + `seed ${each.seed}`;
  const nameOf = (signal, index) => view.names[signal][index] ?? `channel ${index}`;
  const changesOf = (arm) => view.arms.find((each) => each.name === arm).changes;
  let current = view.episodes.find((each) => each.arm === view.opens_on) ?? view.episodes.find((each) => each.arm !== view.reference) ?? view.episodes[0];

  // Figures

  function line(episode, name, signal, index, look, later = 0) {
    const y = channel(episode, signal, index);
    const mode = episode.steps <= 60 && !look.shape ? "lines+markers" : "lines";
    const x = range(y.length, episode.first + later).map((step) => timeline.at(episode, step));
    return { name, x, y, mode, line: { width: 1.7, ...look }, marker: { size: 4 } };
  }

  // No line crosses rows that a log lacks.
  function broken(trace, episode) {
    if (!episode.holes.length || trace.fillcolor || trace.x.length < 3 && trace.mode === "lines") return trace;
    const jumps = (place) => place > 0 && trace.x[place] - trace.x[place - 1] > 1;
    const cut = (values) => values.flatMap((value, place) => (jumps(place) ? [null, value] : [value]));
    return { ...trace, x: cut(trace.x), y: cut(trace.y) };
  }

  function band(x, low, high) {
    const look = { mode: "lines", line: { width: 1, color: GREEN }, fillcolor: `${GREEN}26`, hoverinfo: "skip" };
    return [{ ...look, x, y: low, showlegend: false }, { ...look, x, y: high, fill: "tonexty", name: "tolerance" }];
  }

  function panels(episode) {
    const [state, reading, command] = ["state", "reading", "command"].map((name) => Number(picks[name].value));
    const ends = [episode.first, timeline.at(episode, episode.steps)], found = [], { tolerance, widths } = view;
    const add = (label, traces) => traces.some((each) => each.y.some((y) => y !== null)) && found.push({ label, traces: traces.map((each) => broken(each, episode)) });
    if (widths.state && !view.cells) {
      const target = state in view.judged ? channel(episode, "target", view.judged[state]) : [];
      const drawn = line(episode, "true state", "state", state, { color: INK });
      // An angle's band goes to the turn on which the episode ends.
      const turns = view.angles.includes(state) ? Math.round((drawn.y.at(-1) - target.at(-1)) / (2 * Math.PI)) : 0;
      const edges = [-tolerance, tolerance].map((offset) => [target[0], ...target].map((y) => y + offset + 2 * Math.PI * turns));
      const aim = tolerance === null ? [{ name: "target", x: drawn.x, y: edges[0], mode: "lines", line: { color: GREEN, dash: "dash", width: 1.3 } }] : band(drawn.x, ...edges);
      add(widths.state > 1 ? nameOf("state", state) : "state", [...(target.length ? aim : []), drawn]);
    }
    if (tolerance !== null && !view.cells && (widths.state !== 1 || !(0 in view.judged))) {
      const limits = band(ends, [0, 0], [tolerance, tolerance]).map((each) => ({ ...each, showlegend: !(state in view.judged) && each.showlegend !== false }));
      add("error", [...limits, { ...line(episode, "error", "error", 0, { color: INK }, 1), showlegend: false }]);
    }
    const pair = (label, index, names, shape) => add(label, names.filter((name) => widths[name]).map((name) =>
      line(episode, name, name, index, name === names[0] ? { color: "#b8bec6", width: episode.steps > 120 ? 2.5 : 4, shape } : { color: shape ? "#5e3c99" : GREEN, dash: shape ? "dot" : "solid", shape })));
    pair("reading", reading, ["measured", "observed"]);
    pair("command", command, ["command", "applied"], "hv");
    const { threshold } = view.arms.find((each) => each.name === episode.arm);
    const scores = { ...line(episode, "score", "score", 0, { color: INK }), showlegend: false };
    if (scores.y.some((y) => y !== null)) {
      const limit = { name: "threshold", x: ends, y: [threshold, threshold], mode: "lines", line: { color: GREY, dash: "dash", width: 1.3 } };
      add("monitor", threshold === null ? [scores] : [scores, limit]);
    }
    return found;
  }

  function cells(episode) {
    const path = line(episode, "position", "state", 0, { color: INK }), [first, last] = view.cells;
    const each = range(Math.min(last - first + 1, 40), first).flatMap((cell) => path.x.slice(0, 40).map((step) => [step, cell]));
    const box = ([step, cell]) => ({ type: "rect", x0: step - 0.4, x1: step + 0.4, y0: cell - 0.44, y1: cell + 0.44, layer: "below", fillcolor: "#f1f2f4", line: { width: 0 } });
    const target = { name: "target", x: path.x, y: path.x.map(() => channel(episode, "target")[0]), mode: "markers", marker: { symbol: "circle-open", size: 22, color: GREEN, line: { width: 2 } } };
    const walls = view.arms.find((arm) => arm.name === episode.arm).barriers.map((y, place) =>
      ({ name: "barrier", showlegend: !place, x: [path.x[0] - 0.5, episode.steps + 0.5], y: [y, y], mode: "lines", line: { color: colour("failure"), width: 4 } }));
    return { label: "cell", traces: [...walls, target, { ...path, marker: { size: 11 } }], shapes: each.map(box), height: 2, axis: { range: [first - 0.5, last + 0.5], dtick: 1, showgrid: false } };
  }

  const rowsOf = (episode, beside) => [...timeline.strip(episode, beside), ...(view.cells ? [cells(episode)] : []), ...panels(episode)];

  function extent(rows, label, steps) {
    const inSight = (trace) => trace.y.filter((y, place) => y !== null && trace.x[place] <= steps);
    const values = rows.filter((row) => row.label === label).flatMap((row) => row.traces.flatMap(inSight));
    const low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0), high = values.reduce((a, b) => Math.max(a, b), low);
    const room = 0.08 * (high - low) || 1;
    return [low - room, high + room];
  }

  function figure(episode, rows, everyRow, steps) {
    const total = rows.reduce((sum, row) => sum + (row.height ?? 1), 0), look = { gridcolor: RULE, zeroline: false, fixedrange: true };
    const unit = view.dt ? `step (${short(1000 * view.dt)} ms each)` : "step", room = view.cells ? 0.5 : 0.02 * (steps - episode.first);
    const layout = {
      height: 128 + 120 * total, margin: { l: 72, r: 8, t: 82, b: 45 }, font: { family: "system-ui, sans-serif", size: 12, color: INK },
      dragmode: false, hovermode: "x", shapes: timeline.shapes(episode), showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      xaxis: { ...look, showgrid: false, title: { text: unit }, range: [episode.first - room, steps + room], anchor: "free", position: 0, dtick: steps <= 10 ? 1 : undefined },
    };
    let top = 1;
    const data = rows.flatMap((row, place) => {
      const number = place ? place + 1 : "", height = (row.height ?? 1) / total;
      const axis = row.axis ?? { range: extent(everyRow, row.label, steps), nticks: 4, exponentformat: "power", automargin: true };
      layout[`yaxis${number}`] = { ...look, title: { text: plain(row.label) }, domain: [Math.max(0, top - height), top - 0.2 / total], ...axis };
      layout.shapes.push(...(row.shapes ?? []).map((shape) => ({ ...shape, yref: `y${number}` })));
      top -= height;
      return row.traces.map((trace) => ({ ...trace, yaxis: `y${number}` }));
    });
    return { data, layout };
  }

  // Controls

  const fill = (select, labels, chosen) => select.replaceChildren(...labels.map((words, place) => new Option(words, place, false, place === chosen)));
  const labelled = (words, control) => make("label", {}, words, control);
  const picks = Object.fromEntries(["controller", "arm", "episode", "state", "reading", "command"].map((name) => [name, make("select", { name })]));
  const counts = { state: view.widths.state, reading: view.widths.observed, command: view.widths.command };
  for (const [name, count] of Object.entries(counts)) {
    fill(picks[name], range(count).map((index) => nameOf(name, index)), name === "state" ? Number(Object.keys(view.judged)[0] ?? 0) : 0);
    picks[name].onchange = show;
  }
  const armsOf = (controller) => view.arms.map((each) => each.name).filter((arm) => episodesOf(controller, arm).length);
  let wanted = current; // a slider keeps to this seed wherever the page has it

  function choose(episode) {
    current = wanted = episode;
    show();
  }

  picks.controller.onchange = () => {
    const controller = controllers[picks.controller.value];
    choose(partner(current, controller, current.arm) ?? episodesOf(controller, current.arm)[0] ?? view.episodes.find((each) => each.controller === controller));
  };
  picks.arm.onchange = () => choose(episodesOf(current.controller, armsOf(current.controller)[picks.arm.value])[0]);
  picks.episode.onchange = () => choose(episodesOf(current.controller, current.arm)[picks.episode.value]);

  const sliders = [...new Set(view.sliders.map((each) => each.path))].map((path) => {
    const lines = view.sliders.filter((each) => each.path === path);
    const input = make("input", { type: "range", min: 0, step: 1 }), output = make("output");
    const stops = () => (lines.find((each) => each.stops.some(([, arm]) => arm === current.arm)) ?? lines[0]).stops
      .filter(([, arm]) => episodesOf(current.controller, arm).length);
    input.oninput = () => {
      const own = stops(), arm = own[input.value][1];
      const everywhere = (episode) => own.every(([, other]) => partner(episode, current.controller, other));
      if (!everywhere(wanted)) wanted = episodesOf(current.controller, arm).find(everywhere) ?? wanted;
      current = partner(wanted, current.controller, arm) ?? episodesOf(current.controller, arm)[0];
      show();
    };
    function update() {
      const own = stops(), place = own.findIndex(([, arm]) => arm === current.arm);
      Object.assign(input, { max: own.length - 1, value: Math.max(place, 0), disabled: own.length < 2 });
      output.textContent = place < 0 ? "(drag to enter)" : own[place][0];
    }
    return { update, element: labelled(make("span", {}, `${path} = `, output), input) };
  });

  const player = view.skeleton && robotPlayer(view.skeleton, view.dt);
  const columns = [0, 1].map((place) => {
    const column = make("figure", {}, make("figcaption", {}, make("span"), make("button", {}, "Save SVG")), make("p", { className: "note" }), make("div", {}, ...(player ? [player.canvases[place]] : []), make("div", { className: "plot" }), make("ul", { className: "note" })));
    offerAsSvg(column);
    return column;
  });
  const lack = make("p", { className: "note" }), film = make("div", { className: "film" });

  function picture(frame, side) {
    const [height, width, colours] = frame.shape, bytes = atob(frame[side]), image = new ImageData(width, height);
    for (let place = 0; place < 4 * width * height; place += 1) {
      image.data[place] = place % 4 === 3 ? 255 : bytes.charCodeAt((place >> 2) * colours + (place % 4) % colours);
    }
    const canvas = make("canvas", { width, height, ariaLabel: `step ${frame.step}, as ${side}` });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return make("div", {}, canvas, make("span", { className: "note" }, `${side}, step ${frame.step}`));
  }

  const endOf = (episode) => timeline.at(episode, episode.steps);

  function show() {
    const arms = armsOf(current.controller), own = episodesOf(current.controller, current.arm);
    fill(picks.controller, controllers, controllers.indexOf(current.controller));
    fill(picks.arm, arms.map((arm) => (changesOf(arm) ? `${arm} (${changesOf(arm)})` : arm)), arms.indexOf(current.arm));
    fill(picks.episode, own.map((each) => `${title(each)}: ${each.outcome}`), own.indexOf(current));
    for (const slider of sliders) slider.update();
    const isReference = current.arm === view.reference, isPaired = view.arms.find((each) => each.name === current.arm).is_paired;
    const beside = isPaired ? partner(current, current.controller, view.reference) : undefined;
    const shown = beside && view.arms.length > 1 ? [current, beside] : [current];
    lack.textContent = beside || isReference ? "" : isPaired ? "The page does not have this episode on the reference." : "This arm does not share its seeds with the reference.";
    const rows = shown.map((each) => rowsOf(each, shown));
    // A short failure must not shrink to nothing beside a long success.
    const steps = Math.min(Math.max(...shown.map(endOf)), Math.ceil(1.25 * endOf(current)) + 8);
    columns[1].hidden = shown.length < 2;
    if (player) player.show(shown);
    film.replaceChildren(...(current.frames.length ? ["rendered", "observed"] : []).map((side) => make("div", {}, ...current.frames.map((frame) => picture(frame, side)))));
    shown.forEach((episode, place) => {
      const [heading, words, plot] = ["span", "p", ".plot"].map((part) => columns[place].querySelector(part));
      const figures = [["final error", episode.final_error], ["return", episode.return]].filter(([, value]) => value !== null);
      const swatch = make("i", { className: "swatch" });
      swatch.style.background = colour(episode.outcome);
      heading.textContent = `${episode.arm}, ${title(episode)}${place && episode.arm !== "reference" ? " (the reference)" : ""}`;
      columns[place].querySelector("ul").replaceChildren(...timeline.sentences(episode, view.dt).map((each) => make("li", {}, each)));
      words.replaceChildren(changesOf(episode.arm) && `With ${changesOf(episode.arm)}. `, swatch, make("b", {}, episode.outcome), `: ${[episode.why, ...figures.map(([name, value]) => `${name} ${short(value)}`)].join("; ")}.`,
        rows[place].some((row) => row.traces.some((each) => each.y.some((y) => Math.abs(y) > 9.9e37))) ? " Values beyond 1e38 are drawn at 1e38." : "");
      const drawn = figure(episode, rows[place], rows.flat(), steps);
      plot.style.height = `${drawn.layout.height}px`;
      draw(plot, drawn).then(() => Plotly.Plots.resize(plot));
    });
  }

  const wide = Object.keys(counts).filter((name) => counts[name] > 1);
  document.getElementById("viewer").append(
    make("div", { className: "controls" }, ...(controllers.length > 1 ? [labelled("controller", picks.controller)] : []),
      labelled("arm", picks.arm), labelled("episode, worst first", picks.episode), ...wide.map((name) => labelled(name, picks[name]))),
    make("div", { className: "controls" }, ...sliders.map((each) => each.element)),
    ...(player ? [make("div", { className: "controls player" }, ...player.controls)] : []),
    film,
    make("div", { className: "figures" }, ...columns),
    lack,
  );
  for (const link of document.querySelectorAll("a[data-arm]")) {
    const [worst] = episodesOf(link.dataset.controller || current.controller, link.dataset.arm);
    if (worst) Object.assign(link, { href: "#viewer", title: "Show a failing episode", onclick: () => choose(worst) });
  }
  show();
})(DATA.viewer);
