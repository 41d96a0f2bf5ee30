"""Live steps per CPU second on one core, for situated and its peers, which take turns within each round."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from machine import machine

HERE = Path(__file__).parent
LIMITS = ("limit: inference alone", "limit: MuJoCo alone")
FASTEST = "the fastest peer"


def cartpole(seeds, ours, loop):
    """Each contender's function, and the settings that it may choose among."""
    sizes = [size for size in (256, 1024, 4096) if size <= seeds]
    return {
        "situated": ("cartpole", [[ours]]),
        "plain loop": ("cartpole_loop", [[loop]]),
        "NumPy vector": ("cartpole_vector", [[seeds, size] for size in sizes]),
        "envpool": ("cartpole_envpool", [[256, size] for size in (64, 256)]),
        "JAX": ("cartpole_jax", [[seeds, size, generator] for size in sizes for generator in ("threefry2x32", "rbg")]),
    }


OWN_LOOP = {"plain loop": ("cartpole_loop", [[100, [2]]])}
WORK = {
    "own": ("your environment and function", None, {"situated": ("own", [[100]])} | OWN_LOOP, {"plain loop": 0.9}),
    "wrap": ("wrap, on the same", None, {"situated": ("wrapped", [[30]])} | OWN_LOOP, {"plain loop": 0.33}),
    "linear": ("cart-pole, linear controller", None, cartpole(4096, 16384, 16), {FASTEST: 1.1}),
    "network": (
        "cart-pole, 64x64 ONNX policy",
        "cartpole.onnx",
        cartpole(1024, 4096, 8) | {LIMITS[0]: ("inference", [[2**21, size] for size in (256, 1024, 4096)])},
        {FASTEST: 1.0, "plain loop": 100},
    ),
    "hopper": (
        "Hopper-v5, ONNX policy",
        "hopper.onnx",
        {
            "situated": ("hopper", [[512]]),
            "plain loop": ("hopper_loop", [[48]]),
            "envpool": ("hopper_envpool", [[128, size] for size in (16, 128)]),
            LIMITS[1]: ("hopper_physics", [[48]]),
        },
        {"plain loop": 2.0, "envpool": 1.0},
    ),
    "unported": (
        "Hopper-v5 without its port, ONNX policy",
        "hopper.onnx",
        {"situated": ("hopper", [[256, False]]), "plain loop": ("hopper_loop", [[128]])},
        {"plain loop": 1.0},
    ),
    "car": (
        "MountainCar-v0, no port, plain function",
        None,
        {"situated": ("car", [[1000]]), "plain loop": ("car_loop", [[400]])},
        {"plain loop": 0.9},
    ),
}


def start(python, script):
    process = subprocess.Popen([python, HERE / script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(*call):
        print(json.dumps(call), file=process.stdin, flush=True)
        steps, episodes, seconds = json.loads(process.stdout.readline())
        return {"rate": steps / seconds, "length": steps / episodes if episodes else None, "episodes": episodes}

    return ask


def compare(ours, peers, model, contenders, targets, count):
    calls = {}
    for name, (function, settings) in contenders.items():
        ask = ours if name == "situated" else peers
        for setting in settings:  # the first call imports and compiles
            ask(function, model, *setting)
        best = max(settings, key=lambda each: ask(function, model, *each)["rate"]) if settings[1:] else settings[0]
        calls[name] = ask, (function, model, *best)
    rounds = [{name: ask(*call) for name, (ask, call) in calls.items()} for _ in range(count)]
    leads = {name: median(each["situated"]["rate"] / each[name]["rate"] for each in rounds) for name in calls}
    print(
        "| | episodes | mean length | thousand steps a CPU second | range | `situated` is |\n|---|---|---|---|---|---|"
    )
    for name, first in rounds[0].items():
        rates, length = [each[name]["rate"] / 1e3 for each in rounds], first["length"]
        size = f"{first['episodes']:,} | {length:.0f}" if length else " | "
        figures = [f"{each:,.0f}" if each > 100 else f"{each:.1f}" for each in (median(rates), min(rates), max(rates))]
        print("| {} | {} | {} | {} to {} | {:.3g}x |".format(name, size, *figures, leads[name]))
        if length and abs(length / rounds[0]["situated"]["length"] - 1) > 0.1:
            sys.exit(f"{name} does other work: its mean episode length is more than 10% off.")
    leads[FASTEST] = min(lead for name, lead in leads.items() if name not in ("situated", *LIMITS))
    for name, target in targets.items():
        print(
            f"{leads[name]:.3g}x {name} (target {target}x: {'met' if leads[name] >= target else 'MISSED'})", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", help="the Python of the peers' environment")
    parser.add_argument("--only", choices=WORK, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{machine()}. Medians of {options.rounds} rounds.")
    ours, peers = start(sys.executable, "ours.py"), start(options.peers, "peers.py")
    with TemporaryDirectory() as folder:
        ours("export", folder)
        for title, model, contenders, targets in map(WORK.get, options.only or WORK):
            print(f"\n{title}\n")
            compare(ours, peers, model and f"{folder}/{model}", contenders, targets, options.rounds)


if __name__ == "__main__":
    main()
