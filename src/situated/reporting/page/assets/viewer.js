"use strict";
// The episode viewer: its controls, and the chosen episode beside the same one on the reference.
// Users' names reach the page only as text, and a figure only through `escapeForPlotly`.
(function (view) {
  const { armNamed, channelName } = episodeFigure;
  // Just under the size at which page/signals.py holds a value that is too large to pack.
  const LARGEST_UNCLIPPED = 9.9e37;

  const controllers = distinct(view.episodes.map((episode) => episode.controller));
  const hasSeveralTasks = view.episodes.some((episode) => episode.task !== 0);
  const channelCounts = { state: view.widths.state, reading: view.widths.observed, command: view.widths.command };

  let current = openingEpisode();
  // The episode whose task and seed a slider keeps to, wherever the page has them.
  let wanted = current;

  // Finding episodes

  // Gives the worst episode of the arm that the page is to open on, or else the worst that is not the reference's.
  function openingEpisode() {
    return (
      view.episodes.find((episode) => episode.arm === view.opens_on) ??
      view.episodes.find((episode) => episode.arm !== view.reference) ??
      view.episodes[0]
    );
  }

  // Lists the page's episodes of a controller on an arm, worst first.
  function episodesOf(controller, arm) {
    return view.episodes.filter((episode) => episode.controller === controller && episode.arm === arm);
  }

  // Lists the names of the arms on which the page has episodes of a controller.
  function armsOf(controller) {
    return view.arms.map((arm) => arm.name).filter((arm) => episodesOf(controller, arm).length > 0);
  }

  // Finds the episode of the same task and seed under a controller on an arm. The page may not have it.
  function partnerOf(episode, controller, arm) {
    return episodesOf(controller, arm).find((other) => other.task === episode.task && other.seed === episode.seed);
  }

  // Words

  // Names an episode within its arm: as its log does, or by its seed and any task.
  function titleOf(episode) {
    if (episode.episode !== null) return episode.episode;
    if (!hasSeveralTasks) return `seed ${episode.seed}`;
    const task = view.tasks[episode.task] ?? episode.task;
    return `task ${task}, seed ${episode.seed}`;
  }

  // Writes an arm's name, with what it changes in brackets.
  function labelOfArm(name) {
    const { changes } = armNamed(name);
    return changes ? `${name} (${changes})` : name;
  }

  // Gives the text and the elements that say how an episode ended, above the figure of its `panels`.
  function describeOutcome(episode, panels) {
    const parts = [];
    const { changes } = armNamed(episode.arm);
    if (changes) parts.push(`With ${changes}. `);

    const swatch = makeElement("i", { className: "swatch" });
    swatch.style.background = colourOf(episode.outcome);
    const facts = [episode.why];
    if (episode.final_error !== null) facts.push(`final error ${formatNumber(episode.final_error)}`);
    if (episode.return !== null) facts.push(`return ${formatNumber(episode.return)}`);
    parts.push(swatch, makeElement("b", {}, episode.outcome), `: ${facts.join("; ")}.`);

    const traces = panels.flatMap((panel) => panel.traces);
    const isClipped = traces.some((trace) => trace.y.some((y) => Math.abs(y) > LARGEST_UNCLIPPED));
    if (isClipped) parts.push(" Values beyond 1e38 are drawn at 1e38.");
    return parts;
  }

  // Says why the current episode has no partner on the reference beside it.
  function explainMissingPartner() {
    if (current.arm === view.reference) return "";
    if (armNamed(current.arm).is_paired) return "The page does not have this episode on the reference.";
    return "This arm does not share its seeds with the reference.";
  }

  // Controls

  // Gives a menu new options, whose values are their places, and selects the one at `chosenPlace`.
  function fillMenu(menu, labels, chosenPlace) {
    menu.replaceChildren(...labels.map((label, place) => new Option(label, place, false, place === chosenPlace)));
  }

  // Puts a label above a control.
  function withLabel(label, control) {
    return makeElement("label", {}, label, control);
  }

  // Makes the menu of a signal's channels. That of the state starts on the first channel that is judged.
  function makeChannelMenu(signal) {
    const menu = makeElement("select", { name: signal, onchange: show });
    const labels = range(channelCounts[signal]).map((channel) => channelName(signal, channel));
    const firstJudged = Number(Object.keys(view.judged)[0] ?? 0);
    const chosenPlace = signal === "state" ? firstJudged : 0;
    fillMenu(menu, labels, chosenPlace);
    return menu;
  }

  // Shows an episode that the reader has asked for.
  function choose(episode) {
    current = episode;
    wanted = episode;
    show();
  }

  // Goes to the controller in the menu, and keeps the arm, the task and the seed as far as the page allows.
  function chooseController() {
    const controller = controllers[menus.controller.value];
    choose(
      partnerOf(current, controller, current.arm) ??
        episodesOf(controller, current.arm)[0] ??
        view.episodes.find((episode) => episode.controller === controller),
    );
  }

  // Goes to the worst episode of the arm in the menu.
  function chooseArm() {
    const arm = armsOf(current.controller)[menus.arm.value];
    choose(episodesOf(current.controller, arm)[0]);
  }

  // Goes to the episode in the menu.
  function chooseEpisode() {
    choose(episodesOf(current.controller, current.arm)[menus.episode.value]);
  }

  // Makes the slider along a path. Returns its `element`, and an `update` that moves it to the current arm.
  function makeSlider(path) {
    const lines = view.sliders.filter((line) => line.path === path);
    const input = makeElement("input", { type: "range", min: 0, step: 1, oninput: slide });
    const output = makeElement("output");

    // Lists the stops of the line through the current arm, or else of the first line, that have episodes.
    function listStops() {
      const throughCurrent = lines.find((line) => line.stops.some(([, arm]) => arm === current.arm));
      const stops = (throughCurrent ?? lines[0]).stops.map(([label, arm]) => ({ label, arm }));
      return stops.filter((stop) => episodesOf(current.controller, stop.arm).length > 0);
    }

    // Goes to the arm under the slider. It prefers an episode that every stop has, so that only the arm changes.
    function slide() {
      const { controller } = current;
      const stops = listStops();
      const { arm } = stops[input.value];
      const episodes = episodesOf(controller, arm);
      const isAtEveryStop = (episode) => stops.every((stop) => partnerOf(episode, controller, stop.arm));
      if (!isAtEveryStop(wanted)) wanted = episodes.find(isAtEveryStop) ?? wanted;
      current = partnerOf(wanted, controller, arm) ?? episodes[0];
      show();
    }

    // Moves the slider to the current arm, or says that this arm is not on its path.
    function update() {
      const stops = listStops();
      const place = stops.findIndex((stop) => stop.arm === current.arm);
      input.max = stops.length - 1;
      input.value = Math.max(place, 0);
      input.disabled = stops.length < 2;
      output.textContent = place < 0 ? "(drag to enter)" : stops[place].label;
    }

    const label = makeElement("span", {}, `${path} = `, output);
    return { element: withLabel(label, input), update };
  }

  // Makes a column for one episode. Returns its `figure` element and the parts of that which change.
  function makeColumn(place) {
    const heading = makeElement("span");
    const outcome = makeElement("p", { className: "note" });
    const plot = makeElement("div", { className: "plot" });
    const events = makeElement("ul", { className: "note" });
    const body = makeElement("div", {}, plot, events);
    if (player) body.prepend(player.canvases[place]);
    const caption = makeElement("figcaption", {}, heading, makeElement("button", {}, "Save SVG"));
    const figure = makeElement("figure", {}, caption, outcome, body);
    offerAsSvg(figure);
    return { figure, heading, outcome, plot, events };
  }

  // Showing

  // Draws a camera's frame with its caption. `side` is "rendered" or "observed".
  function drawCameraFrame(frame, side) {
    const [height, width, colours] = frame.shape;
    const bytes = atob(frame[side]);
    const image = new ImageData(width, height);
    for (let pixel = 0; pixel < width * height; pixel += 1) {
      for (let colour = 0; colour < 3; colour += 1) {
        // A grey picture has one byte for all three colours.
        image.data[4 * pixel + colour] = bytes.charCodeAt(pixel * colours + (colour % colours));
      }
      image.data[4 * pixel + 3] = 255; // opaque
    }
    const canvas = makeElement("canvas", { width, height, ariaLabel: `step ${frame.step}, as ${side}` });
    canvas.getContext("2d").putImageData(image, 0, 0);
    const caption = makeElement("span", { className: "note" }, `${side}, step ${frame.step}`);
    return makeElement("div", {}, canvas, caption);
  }

  // Shows any camera frames of the current episode, in a row as rendered and a row as observed.
  function showFilm() {
    film.replaceChildren();
    if (current.frames.length === 0) return;
    for (const side of ["rendered", "observed"]) {
      const pictures = current.frames.map((frame) => drawCameraFrame(frame, side));
      film.append(makeElement("div", {}, ...pictures));
    }
  }

  // Sets the menus and the sliders to the current episode.
  function updateControls() {
    const arms = armsOf(current.controller);
    const episodes = episodesOf(current.controller, current.arm);
    const titles = episodes.map((episode) => `${titleOf(episode)}: ${episode.outcome}`);
    fillMenu(menus.controller, controllers, controllers.indexOf(current.controller));
    fillMenu(menus.arm, arms.map(labelOfArm), arms.indexOf(current.arm));
    fillMenu(menus.episode, titles, episodes.indexOf(current));
    for (const slider of sliders) slider.update();
  }

  // Shows the current episode in the first column, and any partner on the reference in the second.
  function showColumns(episodes) {
    const channels = {
      state: Number(menus.state.value),
      reading: Number(menus.reading.value),
      command: Number(menus.command.value),
    };
    const panelsByColumn = episodes.map((episode) => episodeFigure.makePanels(episode, episodes, channels));
    // A short failure must not shrink to nothing beside a long success.
    const latestEnd = Math.max(...episodes.map(timeline.endOf));
    const end = Math.min(latestEnd, Math.ceil(1.25 * timeline.endOf(current)) + 8);

    columns[1].figure.hidden = episodes.length < 2;
    for (const [place, episode] of episodes.entries()) {
      const { heading, outcome, plot, events } = columns[place];
      const panels = panelsByColumn[place];
      heading.textContent = `${episode.arm}, ${titleOf(episode)}`;
      if (place > 0 && episode.arm !== "reference") heading.textContent += " (the reference)";
      outcome.replaceChildren(...describeOutcome(episode, panels));
      const sentences = timeline.describeEvents(episode, view.dt);
      events.replaceChildren(...sentences.map((sentence) => makeElement("li", {}, sentence)));
      const figure = episodeFigure.stackPanels(episode, panels, panelsByColumn.flat(), end);
      plot.style.height = `${figure.layout.height}px`;
      drawFigure(plot, figure).then(() => Plotly.Plots.resize(plot));
    }
  }

  // Brings the whole viewer up to date with the current episode.
  function show() {
    updateControls();
    let partner;
    if (armNamed(current.arm).is_paired) partner = partnerOf(current, current.controller, view.reference);
    missingPartner.textContent = partner ? "" : explainMissingPartner();
    const episodes = [current];
    if (partner && view.arms.length > 1) episodes.push(partner);
    if (player) player.show(episodes);
    showFilm();
    showColumns(episodes);
  }

  // Starting

  // Makes the row of menus. A controller or a signal gets one only where there is a choice.
  function makeRowOfMenus() {
    const row = makeElement("div", { className: "controls" });
    if (controllers.length > 1) row.append(withLabel("controller", menus.controller));
    row.append(withLabel("arm", menus.arm), withLabel("episode, worst first", menus.episode));
    for (const [signal, count] of Object.entries(channelCounts)) {
      if (count > 1) row.append(withLabel(signal, menus[signal]));
    }
    return row;
  }

  // Puts the viewer's parts on the page.
  function assemble() {
    const viewer = document.getElementById("viewer");
    viewer.append(makeRowOfMenus());
    viewer.append(makeElement("div", { className: "controls" }, ...sliders.map((slider) => slider.element)));
    if (player) viewer.append(makeElement("div", { className: "controls player" }, ...player.controls));
    viewer.append(film);
    viewer.append(makeElement("div", { className: "figures" }, ...columns.map((column) => column.figure)));
    viewer.append(missingPartner);
  }

  // Makes each of the page's links to an arm open that arm's worst episode, if the viewer has one.
  function connectLinks() {
    for (const link of document.querySelectorAll("a[data-arm]")) {
      const controller = link.dataset.controller || current.controller;
      const [worst] = episodesOf(controller, link.dataset.arm);
      if (!worst) continue;
      link.href = "#viewer";
      link.title = "Show a failing episode";
      link.onclick = () => choose(worst);
    }
  }

  const menus = {
    controller: makeElement("select", { name: "controller", onchange: chooseController }),
    arm: makeElement("select", { name: "arm", onchange: chooseArm }),
    episode: makeElement("select", { name: "episode", onchange: chooseEpisode }),
    state: makeChannelMenu("state"),
    reading: makeChannelMenu("reading"),
    command: makeChannelMenu("command"),
  };
  const sliders = distinct(view.sliders.map((line) => line.path)).map(makeSlider);
  const player = view.skeleton ? makeRobotPlayer(view.skeleton, view.dt) : null;
  const columns = [makeColumn(0), makeColumn(1)];
  const film = makeElement("div", { className: "film" });
  const missingPartner = makeElement("p", { className: "note" });

  assemble();
  connectLinks();
  show();
})(DATA.viewer);
