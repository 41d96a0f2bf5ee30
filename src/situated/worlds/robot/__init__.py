"""The `mujoco` world: a robot from its MJCF file.

`world.py` declares it, `hardware.py` builds the model, and `simulator.py` steps it. What it senses is in `sensors/`,
and what it is asked to do is in `goals/`.
"""
