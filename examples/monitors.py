"""Three monitors on the tracker, each calibrated to 5% false alarms: what does each one catch?"""

import situated

PUSHES = (0.2, 0.3, 0.4, 0.5, 0.8)
ARMS = {f"push of {size}": {"environment.push": {"size": size, "start": {"uniform": [10, 30]}}} for size in PUSHES}
ARMS["drift"] = {"sensor.drift": {"rate": 0.02, "start": 10}}

for monitor in ({"kind": "residual"}, {"kind": "innovation"}, {"kind": "cusum", "slack": 0.1}):
    study = situated.Study(
        world="tracker",
        controller={"kind": "proportional", "gain": 0.55},
        success={"kind": "final", "tolerance": 0.15},
        seeds=1000,
        horizon=60,
        stack={"sensor.noise.std": 0.05, "monitor": monitor, "operator.kind": "watch"},
        arms=ARMS,
    )
    found = situated.calibrate(study, false_alarms=0.05)
    print(f"{monitor['kind']}: threshold {found['threshold']:.3g}, false alarms {found['held_out']['rate']:.1%}")
    print(
        found.table.filter(threshold=found["threshold"]).select("arm", "disturbances", "caught", "mean_detection_steps")
    )
