"use strict";
// Plays robots' episodes side by side on 2-D canvases. A shape is the hull of some points, thickened by a radius.
function robotPlayer(skeleton, dt) {
  const INK = "#1b1f24", RULE = "#e3e6ea", PUSH = "#d55e00", WIDTH = 640, HEIGHT = 400;
  const add = (a, b) => a.map((x, i) => x + b[i]), scaled = (a, k) => a.map((x) => x * k);
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
  const unit = (a) => scaled(a, 1 / Math.hypot(...a));
  const times = ([w, ...a], [v, ...b]) => [w * v - dot(a, b), ...add(add(scaled(b, w), scaled(a, v)), cross(a, b))];
  const turned = ([w, ...axis], point) => add(point, scaled(cross(axis, add(cross(axis, point), scaled(point, w))), 2));

  function frames(qpos) {
    const found = [];
    for (const body of skeleton.bodies) {
      const parent = found[body.parent] ?? { pos: [0, 0, 0], quat: [1, 0, 0, 0] };
      let pos = add(parent.pos, turned(parent.quat, body.pos)), quat = times(parent.quat, unit(body.quat));
      for (const { kind, at, axis, pos: anchor, zero } of body.joints) {
        const own = Array.from(qpos.subarray(at, at + 7)), amount = own[0] - zero, pivot = add(pos, turned(quat, anchor));
        if (kind === "free") [pos, quat] = [own.slice(0, 3), unit(own.slice(3))];
        else if (kind === "slide") pos = add(pos, turned(quat, scaled(axis, amount)));
        else {
          quat = times(quat, kind === "ball" ? unit(own.slice(0, 4)) : [Math.cos(amount / 2), ...scaled(unit(axis), Math.sin(amount / 2))]);
          pos = add(pivot, scaled(turned(quat, anchor), -1));
        }
      }
      found.push({ pos, quat });
    }
    return found;
  }

  function hull(points) {
    const sorted = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    const half = (run) => run.reduce((kept, p) => {
      const bends = (a, b) => (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0]) <= 0;
      while (kept.length > 1 && bends(kept.at(-2), kept.at(-1))) kept.pop();
      return [...kept, p];
    }, []);
    return [...half(sorted), ...half(sorted.reverse())];
  }

  let azimuth = 0.5, elevation = 0.3, step = 0, shown = [], last = 0, playing = null;
  const decoded = new Map();

  function poseAt(episode) {
    if (!decoded.has(episode)) decoded.set(episode, new Float32Array(Uint8Array.from(atob(episode.poses), (c) => c.charCodeAt(0)).buffer));
    const all = decoded.get(episode), width = skeleton.positions, count = all.length / width;
    const frame = (index) => all.subarray(index * width, (index + 1) * width);
    const index = step >= episode.steps ? count - 1 : Math.max(0, Math.floor((step - episode.first) / episode.stride));
    return frame(index).every(Number.isFinite) ? frame(index) : frame(Math.max(0, index - 1));
  }

  function paint(canvas, episode) {
    const pen = canvas.getContext("2d"), placed = frames(poseAt(episode)), { size, base } = skeleton;
    const centre = base ? [...placed[base].pos.slice(0, 2), 0.4 * size] : skeleton.centre, scale = HEIGHT / (1.3 * size);
    const right = [Math.cos(azimuth), Math.sin(azimuth), 0], level = [-right[1], right[0], 0];
    const up = add(scaled(level, Math.sin(elevation)), [0, 0, Math.cos(elevation)]), away = cross(up, right);
    const onScreen = (point) => {
      const from = add(point, scaled(centre, -1));
      return [WIDTH / 2 + scale * dot(from, right), HEIGHT / 2 - scale * dot(from, up), dot(from, away)];
    };
    function stroke(points, colour, width, isFilled) {
      Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: width, lineJoin: "round", lineCap: "round" });
      pen.beginPath();
      for (const [x, y] of points) pen.lineTo(x, y);
      pen.lineTo(points.at(-1)[0] + 0.01, points.at(-1)[1]); // a path without length would not be drawn
      if (isFilled) pen.fill();
      pen.stroke();
    }
    pen.setTransform(2, 0, 0, 2, 0, 0);
    pen.clearRect(0, 0, WIDTH, HEIGHT);
    const cell = 2 ** Math.round(Math.log2(size / 4)), [x, y] = centre.map((value) => Math.round(value / cell));
    for (let line = -12; line <= 12; line++) {
      stroke([-12, 12].map((end) => onScreen([cell * (x + line), cell * (y + end), 0])), RULE, 1);
      stroke([-12, 12].map((end) => onScreen([cell * (x + end), cell * (y + line), 0])), RULE, 1);
    }
    const isOver = step >= episode.steps, hasFallen = isOver && episode.fell;
    const shapes = skeleton.shapes.map((shape) => {
      const { pos, quat } = placed[shape.body], points = shape.points.map((point) => onScreen(add(pos, turned(quat, point))));
      return { ...shape, points, depth: shape.body ? points.reduce((sum, point) => sum + point[2], 0) / points.length : 1e9 };
    });
    for (const { body, points, radius } of shapes.sort((a, b) => b.depth - a.depth)) {
      const outline = hull(points), width = Math.max(1, 2 * scale * radius);
      stroke(outline, INK, width + 1.6, true);
      stroke(outline, body === base ? (hasFallen ? PUSH : "#56b4e9") : body ? "#c9d1da" : "#f1f2f4", width, true);
    }
    // A short push stays in sight for long enough to be seen.
    const pushes = episode.pushes.filter((push) => push.first <= step && step < Math.max(push.stop, push.first + 0.3 / dt));
    for (const { body, along } of pushes) {
      const tip = placed[body].pos, known = along?.some(Boolean);
      if (known) stroke([add(tip, scaled(unit(along), -0.5 * size)), tip].map(onScreen), PUSH, 5);
      stroke([onScreen(tip)], PUSH, known ? 16 : 26);
    }
    const seconds = `${(Math.min(step, episode.steps) * dt).toFixed(2)} s`;
    const words = hasFallen ? `fell at ${seconds}` : isOver ? `ended at ${seconds}` : pushes.length ? `${seconds}, pushed` : seconds;
    Object.assign(pen, { font: "600 20px system-ui, sans-serif", fillStyle: hasFallen || pushes.length ? PUSH : INK });
    pen.fillText(words, 10, 26);
    canvas.setAttribute("aria-label", `The robot: ${words}`);
  }

  const canvases = [0, 1].map(() => Object.assign(document.createElement("canvas"), { width: 2 * WIDTH, height: 2 * HEIGHT, className: "robot", role: "img" }));
  const button = Object.assign(document.createElement("button"), { textContent: "Play" });
  const slider = Object.assign(document.createElement("input"), { type: "range", name: "time", ariaLabel: "time" });
  const marks = Object.assign(document.createElement("datalist"), { id: "robot-marks" });
  const hint = Object.assign(document.createElement("span"), { className: "note", textContent: "Drag a picture to turn it." });
  slider.setAttribute("list", marks.id);

  function repaint() {
    slider.value = step;
    shown.forEach((episode, place) => paint(canvases[place], episode));
  }

  function pause() {
    cancelAnimationFrame(playing);
    [playing, button.textContent] = [null, "Play"];
  }

  button.onclick = () => {
    if (playing !== null) return pause();
    const from = step >= last ? shown[0].first : step, began = performance.now();
    button.textContent = "Pause";
    (function tick() {
      step = Math.min(last, from + Math.floor((performance.now() - began) / (1000 * dt)));
      repaint();
      if (step < last) playing = requestAnimationFrame(tick);
      else pause();
    })();
  };
  slider.oninput = () => {
    pause();
    step = Number(slider.value);
    repaint();
  };
  for (const canvas of canvases) {
    canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      azimuth -= event.movementX / 150;
      elevation = Math.min(1.5, Math.max(0, elevation + event.movementY / 200));
      repaint();
    };
  }

  // A fall opens on its last moment, which is what the reader has come to see.
  function show(episodes) {
    pause();
    [shown, last] = [episodes, Math.max(...episodes.map((episode) => episode.steps))];
    const [own] = episodes;
    step = own.fell ? own.steps : own.first;
    Object.assign(slider, { min: own.first, max: last });
    marks.replaceChildren(...[...own.pushes.map((push) => push.first), ...(own.fell ? [own.steps] : [])].map((at) => new Option("", at)));
    repaint();
  }

  return { canvases, controls: [button, slider, marks, hint], show, frames };
}
