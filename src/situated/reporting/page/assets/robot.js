"use strict";
// Plays a robot's episodes side by side on 2-D canvases. A shape is the hull of some points, thickened by a radius.

// Makes a player from the robot's `Drawing` (see core/robot.py) and the seconds that a step lasts.
// Returns its two `canvases`, its `controls`, and a `show` that gives it one episode or two.
function makeRobotPlayer(skeleton, dt) {
  const { add, subtract, scale, normalise, dot, cross, toWorld, placeBodies, convexHull } = kinematics;

  // A picture's size in its own pixels. Its canvas is finer than that, so that it stays sharp.
  const WIDTH = 640;
  const HEIGHT = 400;
  const OVERSAMPLING = 2;
  const PIXELS_PER_METRE = HEIGHT / (1.3 * skeleton.size);
  const LINK_COLOUR = "#c9d1da";
  const WORLD_BODY = 0;
  // The world's own shapes are given this depth, so that they lie behind the robot.
  const FARTHEST = 1e9;
  const FLOOR_CELLS_EACH_WAY = 12;
  // A short push stays in sight for long enough to be seen.
  const LEAST_SECONDS_OF_A_PUSH = 0.3;
  const DRAG_PIXELS_PER_RADIAN = { across: 150, down: 200 };
  const HIGHEST_ELEVATION = 1.5;

  // The camera's angles, in radians.
  let azimuth = 0.5;
  let elevation = 0.3;
  let shownEpisodes = [];
  let step = 0;
  let lastStep = 0;
  // The request for the next animation frame, which is null while the player is paused.
  let animation = null;
  const posesByEpisode = new Map();

  // Painting

  // Gives an episode's qpos at the present step. If that is not finite, it gives the frame before.
  function qposOf(episode) {
    if (!posesByEpisode.has(episode)) posesByEpisode.set(episode, unpack(episode.poses));
    const poses = posesByEpisode.get(episode);
    const width = skeleton.positions;
    const frameAt = (index) => poses.subarray(index * width, (index + 1) * width);

    let index = poses.length / width - 1;
    if (step < episode.steps) index = Math.max(0, Math.floor((step - episode.first) / episode.stride));
    if (frameAt(index).every(Number.isFinite)) return frameAt(index);
    return frameAt(Math.max(0, index - 1));
  }

  // Gives the point that the camera looks at. It follows a free base over the floor, at a fixed height.
  function centreOfView(poses) {
    if (!skeleton.base) return skeleton.centre;
    const [x, y] = poses[skeleton.base].pos;
    return [x, y, 0.4 * skeleton.size];
  }

  // Makes the function that takes a point of the world to [x, y, depth] in the picture, without perspective.
  function makeProjection(centre) {
    const right = [Math.cos(azimuth), Math.sin(azimuth), 0];
    const ahead = [-right[1], right[0], 0];
    const up = add(scale(ahead, Math.sin(elevation)), [0, 0, Math.cos(elevation)]);
    const away = cross(up, right);
    return (point) => {
      const offset = subtract(point, centre);
      const x = WIDTH / 2 + PIXELS_PER_METRE * dot(offset, right);
      const y = HEIGHT / 2 - PIXELS_PER_METRE * dot(offset, up);
      return [x, y, dot(offset, away)];
    };
  }

  // Draws a line with round ends through some points of the picture, and fills it if asked to.
  function stroke(pen, points, colour, width, { isFilled = false } = {}) {
    pen.strokeStyle = colour;
    pen.fillStyle = colour;
    pen.lineWidth = width;
    pen.lineJoin = "round";
    pen.lineCap = "round";
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    const [lastX, lastY] = points.at(-1);
    pen.lineTo(lastX + 0.01, lastY); // A path without length would not be drawn.
    if (isFilled) pen.fill();
    pen.stroke();
  }

  // Draws a grid on the floor around the centre. Its lines are fixed in the world, so that travel can be seen.
  function paintFloor(pen, project, centre) {
    const cell = 2 ** Math.round(Math.log2(skeleton.size / 4));
    const [centreX, centreY] = centre.map((value) => Math.round(value / cell));
    const corner = (x, y) => project([cell * (centreX + x), cell * (centreY + y), 0]);
    const reach = FLOOR_CELLS_EACH_WAY;
    for (let line = -reach; line <= reach; line += 1) {
      stroke(pen, [corner(line, -reach), corner(line, reach)], RULE, 1);
      stroke(pen, [corner(-reach, line), corner(reach, line)], RULE, 1);
    }
  }

  // Gives a body's colour. The base stands out, and turns red once the robot has fallen.
  function colourOfBody(body, hasFallen) {
    if (body === skeleton.base) return hasFallen ? RED : SKY;
    return body === WORLD_BODY ? PALE : LINK_COLOUR;
  }

  // Gives a shape with its points in the picture, and their mean `depth`.
  function projectShape(shape, poses, project) {
    const points = shape.points.map((point) => project(toWorld(poses[shape.body], point)));
    if (shape.body === WORLD_BODY) return { ...shape, points, depth: FARTHEST };
    const totalDepth = points.reduce((sum, [, , depth]) => sum + depth, 0);
    return { ...shape, points, depth: totalDepth / points.length };
  }

  // Draws the shapes from the farthest to the nearest, each with a dark outline.
  function paintShapes(pen, project, poses, hasFallen) {
    const shapes = skeleton.shapes.map((shape) => projectShape(shape, poses, project));
    shapes.sort((a, b) => b.depth - a.depth);
    for (const { body, points, radius } of shapes) {
      const outline = convexHull(points);
      const width = Math.max(1, 2 * PIXELS_PER_METRE * radius);
      stroke(pen, outline, INK, width + 1.6, { isFilled: true });
      stroke(pen, outline, colourOfBody(body, hasFallen), width, { isFilled: true });
    }
  }

  // Says whether a push is to be drawn at the present step.
  function isInSight(push) {
    const stop = Math.max(push.stop, push.first + LEAST_SECONDS_OF_A_PUSH / dt);
    return push.first <= step && step < stop;
  }

  // Draws a push as a pin whose head is on the body, or as a larger dot if its direction is not known.
  function paintPush(pen, project, poses, push) {
    const head = poses[push.body].pos;
    const hasDirection = push.along !== null && push.along.some(Boolean);
    if (hasDirection) {
      const tail = add(head, scale(normalise(push.along), -0.5 * skeleton.size));
      stroke(pen, [project(tail), project(head)], RED, 5);
      stroke(pen, [project(head)], RED, 16);
    } else {
      stroke(pen, [project(head)], RED, 26);
    }
  }

  // Writes the present time of an episode, and what is happening then.
  function describeMoment(episode, isPushed) {
    const seconds = `${(Math.min(step, episode.steps) * dt).toFixed(2)} s`;
    if (step >= episode.steps) return episode.fell ? `fell at ${seconds}` : `ended at ${seconds}`;
    return isPushed ? `${seconds}, pushed` : seconds;
  }

  // Draws an episode at the present step, and describes the picture for a screen reader.
  function paint(canvas, episode) {
    const poses = placeBodies(skeleton, qposOf(episode));
    const centre = centreOfView(poses);
    const project = makeProjection(centre);
    const hasFallen = episode.fell && step >= episode.steps;
    const pushes = episode.pushes.filter(isInSight);
    const isPushed = pushes.length > 0;

    const pen = canvas.getContext("2d");
    pen.setTransform(OVERSAMPLING, 0, 0, OVERSAMPLING, 0, 0);
    pen.clearRect(0, 0, WIDTH, HEIGHT);
    paintFloor(pen, project, centre);
    paintShapes(pen, project, poses, hasFallen);
    for (const push of pushes) paintPush(pen, project, poses, push);

    const words = describeMoment(episode, isPushed);
    pen.font = "600 20px system-ui, sans-serif";
    pen.fillStyle = hasFallen || isPushed ? RED : INK;
    pen.fillText(words, 10, 26);
    canvas.setAttribute("aria-label", `The robot: ${words}`);
  }

  // Playing

  // Brings the slider and the pictures up to date with the present step.
  function repaint() {
    slider.value = step;
    for (const [place, episode] of shownEpisodes.entries()) paint(canvases[place], episode);
  }

  // Stops at the present step.
  function pause() {
    cancelAnimationFrame(animation);
    animation = null;
    button.textContent = "Play";
  }

  // Plays in real time from the present step, or from the start if the present step is the last.
  function play() {
    const firstStep = step >= lastStep ? shownEpisodes[0].first : step;
    const startTime = performance.now();

    // Shows the step that is due, and asks to be called again unless that is the last.
    function advance() {
      const stepsElapsed = Math.floor((performance.now() - startTime) / (1000 * dt));
      step = Math.min(lastStep, firstStep + stepsElapsed);
      repaint();
      if (step < lastStep) {
        animation = requestAnimationFrame(advance);
      } else {
        pause();
      }
    }

    button.textContent = "Pause";
    advance();
  }

  // Plays if it is paused, and pauses if it is playing.
  function togglePlaying() {
    if (animation === null) {
      play();
    } else {
      pause();
    }
  }

  // Goes to the step under the slider.
  function seek() {
    pause();
    step = Number(slider.value);
    repaint();
  }

  // Turns the camera of both pictures as the pointer drags one of them.
  function turnCamera(event) {
    if (!event.buttons) return;
    azimuth -= event.movementX / DRAG_PIXELS_PER_RADIAN.across;
    elevation += event.movementY / DRAG_PIXELS_PER_RADIAN.down;
    elevation = Math.min(HIGHEST_ELEVATION, Math.max(0, elevation));
    repaint();
  }

  // Shows some episodes, and marks the first one's pushes and any fall on the slider.
  // A fall opens on its last moment, which is what the reader has come to see.
  function show(episodes) {
    pause();
    const [chosen] = episodes;
    shownEpisodes = episodes;
    lastStep = Math.max(...episodes.map((episode) => episode.steps));
    step = chosen.fell ? chosen.steps : chosen.first;
    slider.min = chosen.first;
    slider.max = lastStep;
    const markedSteps = chosen.pushes.map((push) => push.first);
    if (chosen.fell) markedSteps.push(chosen.steps);
    marks.replaceChildren(...markedSteps.map((markedStep) => new Option("", markedStep)));
    repaint();
  }

  // Makes the canvas of one episode.
  function makeCanvas() {
    return makeElement("canvas", {
      width: OVERSAMPLING * WIDTH,
      height: OVERSAMPLING * HEIGHT,
      className: "robot",
      role: "img",
      onpointermove: turnCamera,
    });
  }

  const canvases = [makeCanvas(), makeCanvas()];
  const button = makeElement("button", { onclick: togglePlaying }, "Play");
  const slider = makeElement("input", { type: "range", name: "time", ariaLabel: "time", oninput: seek });
  const marks = makeElement("datalist", { id: "robot-marks" });
  const hint = makeElement("span", { className: "note" }, "Drag a picture to turn it.");
  slider.setAttribute("list", marks.id);

  return { canvases, controls: [button, slider, marks, hint], show };
}
