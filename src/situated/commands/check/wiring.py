"""Reading from a plan how its world and its controllers are wired."""

from dataclasses import asdict

from situated.commands.check.findings import ControllerWiring, SignalArray, WiredMotor, WorldWiring
from situated.controllers.base import Policy
from situated.controllers.wired import Wired
from situated.core.signals import Signal
from situated.engine.plan.plan import Plan
from situated.runs.tracking import try_commands
from situated.worlds.abilities import Jointed, Tunable


def read_world_wiring(plan: Plan) -> WorldWiring:
    """Describe the plan's first world, and the stages of all its arms."""
    spec = plan.spec
    signals = {"state": spec.state, "goal": spec.goal, "reading": spec.reading, "command": spec.command}
    stages = dict.fromkeys(stage.site.path for group in plan.groups for stage in group.arms[0].stages)
    world = plan.worlds[0]
    parameters = dict(world.physics) if isinstance(world, Tunable) else {}
    return WorldWiring(
        world=f"{spec.task_family} ({spec.implementation})",
        horizon=spec.horizon,
        dt=spec.dt,
        signals={name: _list_arrays(signal) for name, signal in signals.items() if signal},
        parameters=parameters,
        stages=list(stages),
    )


def check_controller_wiring(plan: Plan, controller: str) -> ControllerWiring:
    """Describe a controller's terms and motors. A robot that follows speeds is also run, to see whether it tracks."""
    group = next(group for group in plan.groups if group.controller == controller)
    terms = None
    if isinstance(group.policy, Wired):
        terms = group.policy.layout()
    motors = None
    if isinstance(group.world, Jointed):
        motors = _list_motors(group.world, group.policy)
    tracking = None
    if group.spec.follows_speeds:
        tracking = try_commands(plan, controller, undisturbed=True)
    return ControllerWiring(terms=terms, motors=motors, tracking=tracking)


def _list_arrays(signal: Signal) -> list[SignalArray]:
    return [
        SignalArray(
            key=".".join(map(str, path)),
            shape=list(leaf.shape),
            dtype=leaf.dtype.name,
            names=list(signal.names[channels]),
        )
        for path, leaf, channels in signal.parts
    ]


def _list_motors(robot: Jointed, policy: Policy) -> list[WiredMotor]:
    actions = policy.actions() if isinstance(policy, Wired) else {}
    motors = []
    for channel, motor in enumerate(robot.motors()):
        output, scale = actions.get(channel, (None, None))
        motors.append(WiredMotor(**asdict(motor), output=output, action_scale=scale))
    return motors
