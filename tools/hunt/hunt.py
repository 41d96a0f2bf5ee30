"""Run other people's environments under each family of stage, beside a plain loop. Usage: hunt.py [WORLD]...

A run may refuse, but no warning excuses a difference. The exit code is 1 if there is one.
"""

import logging
import sys
import warnings
from collections import Counter

import gymnasium
import numpy as np
import plain
from worlds import WORLDS, mujoco

import situated

SEEDS = [0, 3, 4]


def signal_cases(world, space):
    """Each stack, with the arguments that give the plain loop the same fault."""
    is_discrete, ms = isinstance(space, gymnasium.spaces.Discrete), 1000 * world.seconds
    fill = 1 if is_discrete else float(space.low[0] + space.high[0]) / 2
    stages = [
        ({"rate.every": 3}, lambda xs: xs[(len(xs) - 1) // 3 * 3]),
        ({"stuck": {"start": 2, "stop": 6}}, lambda xs: xs[2] if 2 < len(xs) <= 6 else xs[-1]),
    ]
    continuous = [
        ({"gain.factor": 0.75}, lambda xs: 0.75 * xs[-1]),
        ({"bias": {"offset": 0.125, "start": 3}}, lambda xs: xs[-1] + 0.125 * (len(xs) > 3)),
        ({"drift.rate": 0.01}, lambda xs: xs[-1] + 0.01 * (len(xs) - 1)),
        ({"deadband.width": 0.3}, lambda xs: np.where(abs(xs[-1]) < 0.3, 0, xs[-1])),
        ({"lag.keep": 0.5}, plain.lag(0.5)),
        ({"limit": {"min": -0.5, "max": 200}}, lambda xs: xs[-1].clip(-0.5, 200)),
        ({"quantise.size": 0.25}, lambda xs: np.rint(xs[-1] * 4) / 4),
    ]
    yield {}, {}
    for slot in ("sensor", "actuator"):
        for stack, stage in stages + continuous * (slot == "sensor" or not is_discrete):
            yield {slot: stack}, {slot: stage}
    yield {"sensor.delay.steps": 2}, {"sensor": plain.delay(2)}
    yield {"sensor.delay.ms": 10 * ms}, {"sensor": plain.delay(10)}
    yield {"actuator.delay": {"steps": 2, "fill": fill}}, {"actuator": plain.delay(2, fill)}
    yield {"actuator.delay": {"ms": 3 * ms, "fill": fill}}, {"actuator": plain.delay(3, fill)}
    yield {"actuator.inference": {"steps": 1, "fill": fill}}, {"actuator": plain.delay(1, fill)}
    monitor = {"kind": "python", "entry": lambda x, batch: np.full(batch.size, batch.step % 4), "threshold": 2.5}
    yield {"monitor": monitor, "operator.command": 0}, {"alarm": lambda t: t % 4 == 3}


def combined_cases(world, space):
    """Stages in a row, and on both sides at once."""
    fill = 1 if isinstance(space, gymnasium.spaces.Discrete) else float(space.low[0] + space.high[0]) / 2
    yield {"sensor.delay.steps": 2, "sensor.gain.factor": 0.5}, {"sensor": lambda xs: 0.5 * plain.delay(2)(xs)}
    both = {"sensor.lag.keep": 0.5, "actuator.delay": {"steps": 1, "fill": fill}}
    yield both, {"sensor": plain.lag(0.5), "actuator": plain.delay(1, fill)}
    if world.mujoco:
        stack, arguments = next(physics_cases(world))
        yield stack | both, arguments | {"sensor": plain.lag(0.5), "actuator": plain.delay(1, fill)}


def key_cases(space):
    for key in space.spaces if isinstance(space, gymnasium.spaces.Dict) else ():
        yield {"sensor.delay": {"steps": 2, "channels": [key]}}, {"sensor": plain.delay(2), "only": key}
        if key == "desired_goal":
            yield {"goal.bias.offset": 0.125}, {"sensor": lambda xs: xs[-1] + 0.125, "only": key}


def physics_cases(world):
    def scaled(factor, *arrays):
        def change(env, t):
            model, data = world.mujoco(env)
            for name in arrays if t == 0 else ():
                owner = model.opt if name == "gravity" else model
                getattr(owner, name)[(..., 0) if name == "geom_friction" else ...] *= factor
            if t == 0 and "body_mass" in arrays:
                anchors = model.eq_data.copy()
                mujoco.mj_setConst(model, mujoco.MjData(model))
                model.eq_data[:] = anchors
            if t == 0 and hasattr(env, "physics"):  # dm_control has begun its next step already
                mujoco.mj_step1(model, data)

        return {"physics": change}

    def push(env, t):
        world.mujoco(env)[1].body(world.body).xfrc_applied[:3] = [3 * (4 <= t < 9), 0, 0]

    if world.mujoco:
        yield {"body.scale.mass": 1.5}, scaled(1.5, "body_mass", "body_inertia")
        yield {"body.scale.damping": 3}, scaled(3, "dof_damping")
        yield {"body.scale.gear": 0.5}, scaled(0.5, "actuator_gear")
        yield {"environment.scale.friction": 0.25}, scaled(0.25, "geom_friction")
        yield {"environment.scale.gravity": 0.5}, scaled(0.5, "gravity")
        yield {"environment.push": {"body": world.body, "force": [3, 0, 0], "start": 4, "stop": 9}}, {"physics": push}
    if world.attribute:
        yield {"body.set": dict([world.attribute])}, {"physics": lambda env, t: setattr(env, *world.attribute)}


RANDOM = [
    {"sensor.noise.std": 0.05},
    {"sensor.dropout.rate": 0.4},
    {"sensor.delay": {"steps": 1, "jitter": [0, 2]}},
    {"actuator.dropout.rate": 0.4},
]


def stored_reading(space, reading):
    """In the order of the space, without images."""
    if isinstance(space, gymnasium.spaces.Dict):
        return np.concatenate([stored_reading(part, reading[key]) for key, part in space.spaces.items()])
    return np.ravel(reading).astype(np.float64)[: 0 if space.dtype == np.uint8 else None]


def random_differences(stack, steps, rows, space):
    clean, observed = (
        np.array([stored_reading(space, row["clean"]) for row in rows]),
        np.array(steps["observed"].to_list()),
    )
    if "sensor.noise.std" in stack:
        spread = (observed - clean).std()
        if abs(spread / 0.05 - 1) > 4 / np.sqrt(2 * clean.size):
            yield f"noise of {spread:.3g}"
        return
    ages = (1, 2, 3) if "sensor.delay" in stack else range(len(rows)) if "sensor.dropout.rate" in stack else (0,)
    for t, seen in enumerate(observed):
        if not any(np.allclose(seen, clean[max(0, t - age)], rtol=1e-6, atol=1e-9) for age in ages):
            yield f"observed at step {t}"
            return


def differences(world, result, stack, arguments, space):
    if (dt := result.to_dict()["dt"]) and not np.isclose(dt, world.seconds) and not stack:
        yield f"a step of {dt} s"
    has_own_commands = arguments is not None and "actuator.inference" not in stack  # which records them as they arrive
    for episode in result.episodes.to_dicts():
        steps = result.steps(seed=episode["seed"])
        replay = {"replay": steps["applied"].to_list()} if arguments is None else arguments
        rows = plain.episode(world.make, episode["seed"], world.horizon, **replay)
        if len(rows) != steps.height:
            yield f"{steps.height} steps for {len(rows)} ({episode['reason']})"
            continue
        for name in ("applied", "reward", "terminated", *["command"] * has_own_commands):
            same = np.isclose(steps[name].to_list(), [row[name] for row in rows], rtol=1e-4, atol=1e-6)
            if not same.all():
                yield f"{name} from step {np.argwhere(~same)[0, 0]} of seed {episode['seed']}"
        succeeded = rows[-1]["info"][world.flag] if world.flag else not rows[-1]["terminated"]
        if bool(succeeded) != (episode["outcome"] in ("autonomous", "assisted")):
            yield f"the outcome {episode['outcome']}"
        if not np.isclose(episode["return"], sum(row["reward"] for row in rows), rtol=1e-4, atol=1e-6):
            yield f"the return of seed {episode['seed']}"
        if arguments is None:
            yield from random_differences(stack, steps, rows, space)


def wrapped_differences(world, stack, arguments):
    """A plain loop around `situated.wrap`, against one that makes the same fault itself."""
    for seed in SEEDS[:2]:
        ours = plain.episode(lambda: situated.wrap(world.make(), stack), seed, world.horizon)
        theirs = plain.episode(world.make, seed, world.horizon, **arguments)
        for name in ("command", "reward"):
            rows = [[row[name] for row in episode] for episode in (ours, theirs)]
            if len(ours) != len(theirs) or not np.allclose(*rows, rtol=1e-4, atol=1e-6):
                yield f"{name} of seed {seed}"


def hunt_wrapped(name):
    world = WORLDS[name]
    env = world.make()
    for stack, arguments in [
        *combined_cases(world, env.action_space),
        *key_cases(env.observation_space),
        *physics_cases(world),
    ]:
        try:
            found = next(wrapped_differences(world, stack, arguments), None)
        except situated.InputError as error:
            print(f"{name} wrap {stack}: refused: {error}")
            yield "refused"
            continue
        if found:
            print(f"{name} wrap {stack}: DIFFERS in {found}")
        yield "differs" if found else "agrees"


def hunt(name):
    world = WORLDS[name]
    env = world.make()
    space = env.observation_space
    cases = [*signal_cases(world, env.action_space), *key_cases(space), *physics_cases(world)]
    cases += combined_cases(world, env.action_space)
    said = set()
    for stack, arguments in [*cases, *((stack, None) for stack in RANDOM)]:
        study = situated.Study(
            world={"kind": "gymnasium", "id": f"worlds:{world.id}", "kwargs": world.kwargs},
            controller=plain.policy_for(env.action_space),
            success={"kind": "info", "key": world.flag} if world.flag else {"kind": "survive", "truncation": "end"},
            stack=stack,
            **{"seeds": SEEDS, "horizon": world.horizon, "record": "steps"},
        )
        try:
            result = situated.run(study)
        except situated.InputError as error:
            print(f"{name} {stack}: refused: {error}")
            yield "refused"
            continue
        found = next(differences(world, result, stack, arguments, space), None)
        if found or set(result.warnings) - said:
            print(
                f"{name} {stack}: {f'DIFFERS in {found}' if found else 'agrees'}",
                *set(result.warnings) - said,
                sep="\n    ",
            )
        said |= set(result.warnings) if not stack else set()
        yield "differs" if found else "agrees"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("situated").disabled = True
    tally = Counter(verdict for name in sys.argv[1:] or WORLDS for verdict in (*hunt(name), *hunt_wrapped(name)))
    print(dict(tally))
    sys.exit(bool(tally["differs"]))
