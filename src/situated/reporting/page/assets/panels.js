"use strict";
// An episode's figure, as panels that stand one above another and share the axis of time.
//
// A panel has a `label` and Plotly's `traces`. It may have a `height`, as a multiple of the usual one, an `axis` to use
// in place of one that fits its values, and Plotly's `shapes`.
const episodeFigure = (function (view) {
  const VIOLET = "#5e3c99";
  const FULL_TURN = 2 * Math.PI;
  const MOST_STEPS_WITH_MARKERS = 60;
  const MOST_STEPS_WITH_THICK_LINES = 120;
  const MOST_STEPS_WITH_A_TICK_EACH = 10;
  // Of the `line` world, no more cells than this are drawn, nor at more steps.
  const MOST_BOXES_EACH_WAY = 40;

  // Names one channel of the state, the reading or the command.
  function channelName(signal, channel) {
    return view.names[signal][channel] ?? `channel ${channel}`;
  }

  // Finds the record of an arm by its name.
  function armNamed(name) {
    return view.arms.find((arm) => arm.name === name);
  }

  // Gives the values of one channel of an episode's signal, with null for each that is not finite.
  function readChannel(episode, signal, channel = 0) {
    let length = episode.steps - episode.first;
    if (signal === "state") length += 1; // It runs on to the end of the last step.
    const values = unpack(episode.signals[signal]).subarray(channel * length, (channel + 1) * length);
    return Array.from(values, (value) => (Number.isFinite(value) ? value : null));
  }

  // Says whether a trace has anything to draw.
  function hasValues(trace) {
    return trace.y.some((y) => y !== null);
  }

  // Makes the trace of one channel of a signal. `look` is Plotly's `line`, and `lag` shifts it by some steps.
  function signalTrace(episode, { signal, channel = 0, name = signal, look, lag = 0 }) {
    const y = readChannel(episode, signal, channel);
    const x = range(y.length, episode.first + lag).map((step) => timeline.placeOf(episode, step));
    const hasMarkers = episode.steps <= MOST_STEPS_WITH_MARKERS && !look.shape;
    const mode = hasMarkers ? "lines+markers" : "lines";
    return { name, x, y, mode, line: { width: 1.7, ...look }, marker: { size: 4 } };
  }

  // Makes the dashed line of a target or a threshold.
  function dashedLine(name, x, y, color) {
    return { name, x, y, mode: "lines", line: { color, dash: "dash", width: 1.3 } };
  }

  // Makes the two traces of a band of tolerance: its lower edge, and its upper edge with the fill between them.
  function toleranceBand(x, low, high) {
    const look = { mode: "lines", line: { width: 1, color: GREEN }, fillcolor: `${GREEN}26`, hoverinfo: "skip" };
    const lower = { ...look, x, y: low, showlegend: false };
    const upper = { ...look, x, y: high, fill: "tonexty", name: "tolerance" };
    return [lower, upper];
  }

  // Breaks a trace wherever a log lacks rows, so that no line crosses them. Bands and level lines stay whole.
  function breakAtHoles(trace, episode) {
    const isBand = Boolean(trace.fillcolor);
    const isLevelLine = trace.x.length < 3 && trace.mode === "lines";
    if (episode.holes.length === 0 || isBand || isLevelLine) return trace;
    const x = [];
    const y = [];
    for (const [place, time] of trace.x.entries()) {
      if (place > 0 && time - trace.x[place - 1] > 1) {
        x.push(null);
        y.push(null);
      }
      x.push(time);
      y.push(trace.y[place]);
    }
    return { ...trace, x, y };
  }

  // Gives the two ends of an episode on the axis.
  function spanOf(episode) {
    return [episode.first, timeline.endOf(episode)];
  }

  // Makes the traces of the target of one channel of the state: a band if the rule has a tolerance, or else a line.
  function targetTraces(episode, channel, state) {
    if (!(channel in view.judged)) return [];
    const target = readChannel(episode, "target", view.judged[channel]);
    if (target.length === 0) return [];

    let turns = 0;
    if (view.angles.includes(channel)) {
      // An angle's band goes to the turn on which the episode ends.
      turns = Math.round((state.y.at(-1) - target.at(-1)) / FULL_TURN);
    }
    // A step holds the target at its end, so the first is also drawn at the start.
    const shiftedBy = (offset) => [target[0], ...target].map((y) => y + offset + FULL_TURN * turns);
    if (view.tolerance === null) return [dashedLine("target", state.x, shiftedBy(0), GREEN)];
    return toleranceBand(state.x, shiftedBy(-view.tolerance), shiftedBy(view.tolerance));
  }

  // Makes the panel of one channel of the true state, with any target.
  function statePanel(episode, channel) {
    const state = signalTrace(episode, { signal: "state", channel, name: "true state", look: { color: INK } });
    const label = view.widths.state > 1 ? channelName("state", channel) : "state";
    return { label, traces: [...targetTraces(episode, channel, state), state] };
  }

  // Makes the panel of the error at the end of each step. It names the tolerance unless the state's panel does.
  function errorPanel(episode, stateChannel) {
    const [lower, upper] = toleranceBand(spanOf(episode), [0, 0], [view.tolerance, view.tolerance]);
    upper.showlegend = !(stateChannel in view.judged);
    const error = signalTrace(episode, { signal: "error", look: { color: INK }, lag: 1 });
    return { label: "error", traces: [lower, upper, { ...error, showlegend: false }] };
  }

  // Gives the look of a signal as it enters the stack: broad and pale, so that what comes out can lie on top.
  function lookBeforeTheStack(episode) {
    const width = episode.steps > MOST_STEPS_WITH_THICK_LINES ? 2.5 : 4;
    return { color: LIGHT_GREY, width };
  }

  // Makes a panel of one channel of some signals, from the look of each by its name. Unstored ones are left out.
  function signalsPanel(episode, label, channel, looks) {
    const signals = Object.keys(looks).filter((signal) => view.widths[signal] > 0);
    return { label, traces: signals.map((signal) => signalTrace(episode, { signal, channel, look: looks[signal] })) };
  }

  // Makes the panel of one channel of the reading, as it was measured and as the controller observed it.
  function readingPanel(episode, channel) {
    return signalsPanel(episode, "reading", channel, {
      measured: lookBeforeTheStack(episode),
      observed: { color: GREEN, dash: "solid" },
    });
  }

  // Makes the panel of one channel of the command, as it was given and as it was applied. Each is held for its step.
  function commandPanel(episode, channel) {
    return signalsPanel(episode, "command", channel, {
      command: { ...lookBeforeTheStack(episode), shape: "hv" },
      applied: { color: VIOLET, dash: "dot", shape: "hv" },
    });
  }

  // Makes the panel of the monitor's score, with any threshold. Without a score it has nothing to draw.
  function monitorPanel(episode) {
    const score = signalTrace(episode, { signal: "score", look: { color: INK } });
    const traces = [{ ...score, showlegend: false }];
    const { threshold } = armNamed(episode.arm);
    if (hasValues(score) && threshold !== null) {
      traces.push(dashedLine("threshold", spanOf(episode), [threshold, threshold], GREY));
    }
    return { label: "monitor", traces };
  }

  // Makes the box of one cell of the `line` world at one step.
  function cellBox(step, cell) {
    const corners = { x0: step - 0.4, x1: step + 0.4, y0: cell - 0.44, y1: cell + 0.44 };
    return { type: "rect", ...corners, layer: "below", fillcolor: PALE, line: { width: 0 } };
  }

  // Makes the panel of the `line` world: its cells at each step, any barriers, the target and the path that was taken.
  function cellsPanel(episode) {
    const [firstCell, lastCell] = view.cells;
    const path = signalTrace(episode, { signal: "state", name: "position", look: { color: INK } });
    const boxedCells = range(Math.min(lastCell - firstCell + 1, MOST_BOXES_EACH_WAY), firstCell);
    const boxedSteps = path.x.slice(0, MOST_BOXES_EACH_WAY);
    const [targetCell] = readChannel(episode, "target");
    const target = {
      name: "target",
      x: path.x,
      y: path.x.map(() => targetCell),
      mode: "markers",
      marker: { symbol: "circle-open", size: 22, color: GREEN, line: { width: 2 } },
    };
    const barriers = armNamed(episode.arm).barriers.map((y, place) => ({
      name: "barrier",
      showlegend: place === 0,
      x: [path.x[0] - 0.5, episode.steps + 0.5],
      y: [y, y],
      mode: "lines",
      line: { color: colourOf("failure"), width: 4 },
    }));
    return {
      label: "cell",
      traces: [...barriers, target, { ...path, marker: { size: 11 } }],
      shapes: boxedCells.flatMap((cell) => boxedSteps.map((step) => cellBox(step, cell))),
      height: 2,
      axis: { range: [firstCell - 0.5, lastCell + 0.5], dtick: 1, showgrid: false },
    };
  }

  // Makes those of the panels of an episode's signals that have something to draw.
  function signalPanels(episode, channels) {
    const panels = [];
    if (!view.cells) {
      if (view.widths.state > 0) panels.push(statePanel(episode, channels.state));
      const stateShowsTheError = view.widths.state === 1 && 0 in view.judged;
      if (view.tolerance !== null && !stateShowsTheError) panels.push(errorPanel(episode, channels.state));
    }
    panels.push(readingPanel(episode, channels.reading));
    panels.push(commandPanel(episode, channels.command));
    panels.push(monitorPanel(episode));
    for (const panel of panels) {
      panel.traces = panel.traces.map((trace) => breakAtHoles(trace, episode));
    }
    return panels.filter((panel) => panel.traces.some(hasValues));
  }

  // Makes all the panels of one of the `shownEpisodes`, from the top.
  // `channels` has the chosen channel of the `state`, of the `reading` and of the `command`.
  function makePanels(episode, shownEpisodes, channels) {
    const panels = [];
    const strip = timeline.makeStrip(episode, shownEpisodes);
    if (strip) panels.push(strip);
    if (view.cells) panels.push(cellsPanel(episode));
    return [...panels, ...signalPanels(episode, channels)];
  }

  // Gives a range that holds all that some panels draw up to the time `end`, with a margin.
  function rangeOfValues(panels, end) {
    const traces = panels.flatMap((panel) => panel.traces);
    const values = traces.flatMap((trace) => trace.y.filter((y, place) => y !== null && trace.x[place] <= end));
    let low = values[0] ?? 0;
    let high = low;
    for (const value of values) {
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
    const margin = high > low ? 0.08 * (high - low) : 1;
    return [low - margin, high + margin];
  }

  // Makes an axis in the figure's look, with some further keys of Plotly's.
  function makeAxis(title, keys) {
    return { gridcolor: RULE, zeroline: false, fixedrange: true, title: { text: title }, ...keys };
  }

  // Makes the axis of time, from an episode's first step on the page to `end`.
  function timeAxis(episode, end) {
    let title = "step";
    if (view.dt) title += ` (${formatNumber(1000 * view.dt)} ms each)`;
    const margin = view.cells ? 0.5 : 0.02 * (end - episode.first);
    const axis = makeAxis(title, {
      showgrid: false,
      range: [episode.first - margin, end + margin],
      anchor: "free",
      position: 0,
    });
    if (end <= MOST_STEPS_WITH_A_TICK_EACH) axis.dtick = 1;
    return axis;
  }

  // Gives the keys of a panel's vertical axis. Of the `shownPanels`, those with the same label get the same range.
  function valueAxisKeys(panel, shownPanels, end) {
    if (panel.axis) return panel.axis;
    const alike = shownPanels.filter((other) => other.label === panel.label);
    return { range: rangeOfValues(alike, end), nticks: 4, exponentformat: "power", automargin: true };
  }

  // Stacks an episode's panels into a Plotly figure that ends at the time `end`.
  // `shownPanels` are those of all the episodes that stand side by side.
  function stackPanels(episode, panels, shownPanels, end) {
    const heights = panels.map((panel) => panel.height ?? 1);
    const totalHeight = heights.reduce((sum, height) => sum + height, 0);
    const layout = {
      height: 128 + 120 * totalHeight,
      margin: { l: 72, r: 8, t: 82, b: 45 },
      font: { family: "system-ui, sans-serif", size: 12, color: INK },
      dragmode: false,
      hovermode: "x",
      shapes: timeline.makeShapes(episode),
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      xaxis: timeAxis(episode, end),
    };
    const data = [];
    const gapAbove = 0.2 / totalHeight;
    let top = 1;
    for (const [place, panel] of panels.entries()) {
      const suffix = place === 0 ? "" : place + 1; // Plotly's axes are y, y2, y3 and so on.
      const bottom = top - heights[place] / totalHeight;
      layout[`yaxis${suffix}`] = makeAxis(escapeForPlotly(panel.label), {
        domain: [Math.max(0, bottom), top - gapAbove],
        ...valueAxisKeys(panel, shownPanels, end),
      });
      for (const shape of panel.shapes ?? []) layout.shapes.push({ ...shape, yref: `y${suffix}` });
      for (const trace of panel.traces) data.push({ ...trace, yaxis: `y${suffix}` });
      top = bottom;
    }
    return { data, layout };
  }

  return { channelName, armNamed, makePanels, stackPanels };
})(DATA.viewer);
