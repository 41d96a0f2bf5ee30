"""The `mujoco` world: a robot's MJCF as the hardware. Only `world.py` can be imported without MuJoCo."""
