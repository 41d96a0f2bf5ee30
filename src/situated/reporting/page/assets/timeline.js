"use strict";
// An episode's events: as marks above its figure, as shading across it, and as a list.
const timeline = (function () {
  // How each kind of event looks, in the order of the strip's rows. A `shade` runs across the whole figure.
  const LOOKS = {
    disturbance: { symbol: "diamond", colour: INK, shade: "#00000010" },
    "target change": { symbol: "star", colour: GREEN },
    alarm: { symbol: "triangle-up", colour: colourOf("aborted") },
    intervention: { symbol: "square", colour: colourOf("assisted"), shade: `${colourOf("assisted")}33` },
    gap: { symbol: "square-open", colour: GREY, shade: `${GREY}40` },
    failure: { symbol: "x", colour: colourOf("failure") },
  };
  // The first event of each of these kinds gets a line across the figure.
  const KINDS_WITH_A_LINE = ["alarm", "failure"];
  const MOST_LISTED_OF_A_KIND = 4;

  // Gives where a step lies on the axis, which leaves room for the rows that a log lacks.
  function placeOf(episode, step) {
    let place = step;
    for (const [stepOfHole, missingRows] of episode.holes) {
      if (stepOfHole < step) place += missingRows;
    }
    return place;
  }

  // Gives where an episode ends on the axis.
  function endOf(episode) {
    return placeOf(episode, episode.steps);
  }

  // Lists an episode's events, with their times as places on the axis.
  function eventsOf(episode) {
    return episode.events.map(([kind, first, stop, words]) => ({
      kind,
      first: placeOf(episode, first),
      stop: placeOf(episode, stop),
      words,
    }));
  }

  // Makes the traces of the events of one kind, in the row `y`: a bar over each one's span, and a mark at its start.
  function tracesOfKind(events, kind, y) {
    const { symbol, colour } = LOOKS[kind];
    const common = { showlegend: false, cliponaxis: false };
    const spans = {
      ...common,
      x: events.flatMap((event) => [event.first, event.stop, null]),
      y: events.flatMap(() => [y, y, null]),
      mode: "lines",
      line: { color: colour, width: 4 },
      hoverinfo: "skip",
    };
    const marks = {
      ...common,
      name: kind,
      x: events.map((event) => event.first),
      y: events.map(() => y),
      mode: "markers",
      marker: { symbol, color: colour, size: 10 },
      hovertext: events.map((event) => escapeForPlotly(event.words)),
      hoverinfo: "text",
    };
    return [spans, marks];
  }

  // Makes the panel of an episode's events, or null if none of the `shownEpisodes` has any.
  // It has a row for each kind that any of those has, so that figures which stand side by side line up.
  function makeStrip(episode, shownEpisodes) {
    const shownKinds = new Set(shownEpisodes.flatMap((shown) => shown.events.map(([kind]) => kind)));
    const kinds = Object.keys(LOOKS).filter((kind) => shownKinds.has(kind));
    if (kinds.length === 0) return null;

    const events = eventsOf(episode);
    const anchor = { x: [episode.first], y: [null], showlegend: false }; // so that an empty strip keeps its axis
    const traces = [anchor];
    for (const [y, kind] of kinds.entries()) {
      const eventsOfKind = events.filter((event) => event.kind === kind);
      if (eventsOfKind.length > 0) traces.push(...tracesOfKind(eventsOfKind, kind, y));
    }
    const axis = {
      range: [kinds.length - 0.4, -0.6],
      tickvals: range(kinds.length),
      ticktext: kinds.map((kind) => kind.replace(" change", "")),
      tickfont: { size: 10 },
    };
    return { label: "", traces, height: 0.25 + 0.15 * kinds.length, axis };
  }

  // Makes the shading and the lines that run across all of an episode's panels.
  function makeShapes(episode) {
    const across = { yref: "paper", y0: 0, y1: 1, layer: "below" };
    const events = eventsOf(episode);
    const shapes = [];
    for (const { kind, first, stop } of events) {
      const { shade } = LOOKS[kind];
      if (shade) shapes.push({ ...across, type: "rect", x0: first, x1: stop, fillcolor: shade, line: { width: 0 } });
    }
    for (const kind of KINDS_WITH_A_LINE) {
      const earliest = events.find((event) => event.kind === kind);
      if (!earliest) continue;
      const line = { color: LOOKS[kind].colour, width: 1.5, dash: "dot" };
      shapes.push({ ...across, type: "line", x0: earliest.first, x1: earliest.first, line });
    }
    return shapes;
  }

  // Writes one event with its time, as in "Steps 3 to 5 (0.06 to 0.1 s): ...". `dt` is in seconds, or null.
  function describeEvent({ first, stop, words }, dt) {
    const steps = distinct([first, stop]);
    const noun = steps.length === 1 ? "Step" : "Steps";
    let time = `${noun} ${steps.join(" to ")}`;
    if (dt) {
      const seconds = steps.map((step) => formatNumber(step * dt));
      time += ` (${seconds.join(" to ")} s)`;
    }
    return `${time}: ${words}`;
  }

  // Writes a sentence for each of the first few events of each kind, and one for each kind that has more.
  function describeEvents(episode, dt) {
    const sentences = [];
    const countOfKind = new Map();
    for (const event of eventsOf(episode)) {
      const count = (countOfKind.get(event.kind) ?? 0) + 1;
      countOfKind.set(event.kind, count);
      if (count <= MOST_LISTED_OF_A_KIND) sentences.push(describeEvent(event, dt));
    }
    for (const [kind, count] of countOfKind) {
      if (count > MOST_LISTED_OF_A_KIND) sentences.push(`The figure marks each later ${kind}.`);
    }
    return sentences;
  }

  return { placeOf, endOf, makeStrip, makeShapes, describeEvents };
})();
