"use strict";
// An episode's events: as marks above its figure, as shading across it, and as a list.
const timeline = (function () {
  const KINDS = {
    disturbance: ["diamond", "#1b1f24", "#00000010"],
    "target change": ["star", "#009e73"],
    alarm: ["triangle-up", DATA.looks.aborted[0]],
    intervention: ["square", DATA.looks.assisted[0], `${DATA.looks.assisted[0]}33`],
    gap: ["square-open", "#6a737d", "#6a737d40"],
    failure: ["x", DATA.looks.failure[0]],
  };
  const MOST_LISTED = 4; // of one kind

  // Where a step lies on the axis, which leaves room for the rows that a log lacks.
  const at = (episode, step) => episode.holes.reduce((place, [before, rows]) => place + (before < step ? rows : 0), step);
  const placed = (episode) => episode.events.map(([kind, first, stop, words]) => ({ kind, first: at(episode, first), stop: at(episode, stop), words }));

  function strip(episode, beside) {
    const kinds = Object.keys(KINDS).filter((kind) => beside.some((each) => each.events.some(([own]) => own === kind)));
    const traces = kinds.flatMap((name, y) => {
      const own = placed(episode).filter((each) => each.kind === name), [symbol, color] = KINDS[name];
      const look = { showlegend: false, cliponaxis: false };
      return own.length ? [
        { ...look, x: own.flatMap((each) => [each.first, each.stop, null]), y: own.flatMap(() => [y, y, null]), mode: "lines", line: { color, width: 4 }, hoverinfo: "skip" },
        { ...look, name, x: own.map((each) => each.first), y: own.map(() => y), mode: "markers", marker: { symbol, color, size: 10 }, hovertext: own.map((each) => plain(each.words)), hoverinfo: "text" },
      ] : [];
    });
    const axis = { range: [kinds.length - 0.4, -0.6], tickvals: kinds.map((_, y) => y), ticktext: kinds.map((kind) => kind.replace(" change", "")), tickfont: { size: 10 } };
    const anchor = { x: [episode.first], y: [null], showlegend: false }; // so that an empty strip keeps its axis
    return kinds.length ? [{ label: "", traces: [anchor, ...traces], height: 0.25 + 0.15 * kinds.length, axis }] : [];
  }

  function shapes(episode) {
    const across = { yref: "paper", y0: 0, y1: 1, layer: "below" }, events = placed(episode);
    const lines = ["alarm", "failure"].flatMap((kind) => events.filter((each) => each.kind === kind).slice(0, 1));
    return [
      ...events.filter((each) => KINDS[each.kind][2]).map((each) => ({ ...across, type: "rect", x0: each.first, x1: each.stop, fillcolor: KINDS[each.kind][2], line: { width: 0 } })),
      ...lines.map((each) => ({ ...across, type: "line", x0: each.first, x1: each.first, line: { color: KINDS[each.kind][1], width: 1.5, dash: "dot" } })),
    ];
  }

  function sentences(episode, dt) {
    const counts = {};
    const listed = placed(episode).filter((each) => (counts[each.kind] = (counts[each.kind] ?? 0) + 1) <= MOST_LISTED).map(({ first, stop, words }) => {
      const ends = [...new Set([first, stop])], seconds = dt ? ` (${ends.map((step) => short(step * dt)).join(" to ")} s)` : "";
      return `${ends[1] === undefined ? "Step" : "Steps"} ${ends.join(" to ")}${seconds}: ${words}`;
    });
    const more = Object.entries(counts).filter(([, count]) => count > MOST_LISTED);
    return [...listed, ...more.map(([kind]) => `The figure marks each later ${kind}.`)];
  }

  return { at, strip, shapes, sentences };
})();
