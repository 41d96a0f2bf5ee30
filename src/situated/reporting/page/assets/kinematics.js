"use strict";
// The geometry with which a robot is drawn. A vector is [x, y, z], and a quaternion is [w, x, y, z] as in MuJoCo.
const kinematics = (function () {
  const ORIGIN = { pos: [0, 0, 0], quat: [1, 0, 0, 0] };

  // Adds two vectors.
  function add(a, b) {
    return a.map((value, axis) => value + b[axis]);
  }

  // Subtracts the second vector from the first.
  function subtract(a, b) {
    return a.map((value, axis) => value - b[axis]);
  }

  // Multiplies a vector or a quaternion by a number.
  function scale(a, factor) {
    return a.map((value) => value * factor);
  }

  // Scales a vector or a quaternion to a length of 1.
  function normalise(a) {
    return scale(a, 1 / Math.hypot(...a));
  }

  // Gives the scalar product of two vectors.
  function dot(a, b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  }

  // Gives the vector product of two vectors.
  function cross(a, b) {
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
  }

  // Multiplies two quaternions, which gives the first rotation followed by the second about the turned axes.
  function compose([firstScalar, ...firstVector], [secondScalar, ...secondVector]) {
    const scalar = firstScalar * secondScalar - dot(firstVector, secondVector);
    const weightedSum = add(scale(secondVector, firstScalar), scale(firstVector, secondScalar));
    return [scalar, ...add(weightedSum, cross(firstVector, secondVector))];
  }

  // Rotates a vector by a unit quaternion.
  function rotate([scalar, ...axis], vector) {
    const inner = add(cross(axis, vector), scale(vector, scalar));
    return add(vector, scale(cross(axis, inner), 2));
  }

  // Gives the quaternion of a rotation about an axis by an angle in radians.
  function rotationAbout(axis, angle) {
    return [Math.cos(angle / 2), ...scale(normalise(axis), Math.sin(angle / 2))];
  }

  // Gives a point of a body in the world's axes. A `pose` has the body's position `pos` and its attitude `quat`.
  function toWorld(pose, point) {
    return add(pose.pos, rotate(pose.quat, point));
  }

  // Gives a body's pose once one of its joints has moved it. `DrawnJoint` in core/robot.py explains a joint's keys.
  function moveByJoint(pose, joint, qpos) {
    const values = Array.from(qpos.subarray(joint.at, joint.at + 7)); // No joint has more than a free one's seven.
    if (joint.kind === "free") return { pos: values.slice(0, 3), quat: normalise(values.slice(3)) };

    const travel = values[0] - joint.zero;
    if (joint.kind === "slide") return { pos: toWorld(pose, scale(joint.axis, travel)), quat: pose.quat };

    const rotation = joint.kind === "ball" ? normalise(values.slice(0, 4)) : rotationAbout(joint.axis, travel);
    const quat = compose(pose.quat, rotation);
    const pivot = toWorld(pose, joint.pos); // The body turns about this point, which stays where it is.
    return { pos: subtract(pivot, rotate(quat, joint.pos)), quat };
  }

  // Gives each body's pose in the world's axes, from a Float32Array of qpos. A body comes after its parent.
  function placeBodies(skeleton, qpos) {
    const poses = [];
    for (const body of skeleton.bodies) {
      const parent = poses[body.parent] ?? ORIGIN;
      let pose = { pos: toWorld(parent, body.pos), quat: compose(parent.quat, normalise(body.quat)) };
      for (const joint of body.joints) pose = moveByJoint(pose, joint, qpos);
      poses.push(pose);
    }
    return poses;
  }

  // Gives twice the signed area of a triangle in the plane, which is positive if a, b and c run anticlockwise.
  function signedArea(a, b, c) {
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  }

  // Gives one side of the convex hull of points that are sorted along x.
  function halfHull(sortedPoints) {
    const chain = [];
    for (const point of sortedPoints) {
      while (chain.length > 1 && signedArea(chain.at(-2), chain.at(-1), point) <= 0) chain.pop();
      chain.push(point);
    }
    return chain;
  }

  // Gives a closed path around some points, going by their first two coordinates. It is Andrew's monotone chain.
  function convexHull(points) {
    const ascending = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    const descending = [...ascending].reverse();
    return [...halfHull(ascending), ...halfHull(descending)];
  }

  return { add, subtract, scale, normalise, dot, cross, toWorld, placeBodies, convexHull };
})();
