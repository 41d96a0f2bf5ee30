# The wiring of policy.onnx, in Unitree's format. The policy takes all hips, then all thighs, then all calves.
joint_ids_map: [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]
step_dt: 0.02
stiffness: [20, 30, 25, 20, 30, 25, 20, 30, 25, 20, 30, 25]
damping: [0.5, 0.6, 0.5, 0.5, 0.6, 0.5, 0.5, 0.6, 0.5, 0.5, 0.6, 0.5]
default_joint_pos: [0, 0, 0, 0, 0.7, 0.7, 0.7, 0.7, -1.4, -1.4, -1.4, -1.4]
commands:
  base_velocity:
    ranges: {lin_vel_x: [-0.3, 0.7], lin_vel_y: [-0.2, 0.2], ang_vel_z: [-0.6, 0.6]}
actions:
  JointPositionAction:
    scale: 0.25
    offset: [0, 0, 0, 0, 0.7, 0.7, 0.7, 0.7, -1.4, -1.4, -1.4, -1.4]
observations:
  base_lin_vel: {history_length: 1}
  base_ang_vel: {history_length: 1, scale: 0.25}
  projected_gravity: {history_length: 1}
  velocity_commands: {history_length: 1}
  joint_pos_rel: {history_length: 1}
  joint_vel_rel: {history_length: 1, scale: 0.05}
  last_action: {history_length: 1}
  gait_phase: {history_length: 1, params: {period: 0.36}}
