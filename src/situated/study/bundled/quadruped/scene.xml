<!-- A quadruped of 6 kg with twelve motors of 8 N m. Its parts touch the floor, but not each other. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <geom type="capsule" contype="0" friction="0.8"/>
    <joint axis="0 1 0" armature="0.005" damping="0.02"/>
    <motor ctrlrange="-8 8"/>
    <default class="hip">
      <joint axis="1 0 0" range="-0.7 0.7"/>
      <geom size="0.028" mass="0.25"/>
    </default>
    <default class="thigh">
      <joint range="-1 2.5"/>
      <geom size="0.018" fromto="0 0 0 0 0 -0.15" mass="0.25"/>
    </default>
    <default class="calf">
      <joint range="-2.6 0"/>
      <geom size="0.011" fromto="0 0 0 0 0 -0.13" mass="0.07"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.02" pos="0 0 -0.15" mass="0.03"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 0.05" contype="1"/>
    <body name="trunk" pos="0 0 0.255">
      <freejoint name="base"/>
      <geom type="box" size="0.17 0.06 0.035" mass="3.6"/>
      <body name="FL_hip" pos="0.16 0.07 0">
        <joint name="FL_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 0.03 0"/>
        <body name="FL_thigh" pos="0 0.04 0">
          <joint name="FL_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.15">
            <joint name="FL_calf" class="calf"/>
            <geom class="calf"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.16 -0.07 0">
        <joint name="FR_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 -0.03 0"/>
        <body name="FR_thigh" pos="0 -0.04 0">
          <joint name="FR_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.15">
            <joint name="FR_calf" class="calf"/>
            <geom class="calf"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.16 0.07 0">
        <joint name="RL_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 0.03 0"/>
        <body name="RL_thigh" pos="0 0.04 0">
          <joint name="RL_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.15">
            <joint name="RL_calf" class="calf"/>
            <geom class="calf"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.16 -0.07 0">
        <joint name="RR_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 -0.03 0"/>
        <body name="RR_thigh" pos="0 -0.04 0">
          <joint name="RR_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.15">
            <joint name="RR_calf" class="calf"/>
            <geom class="calf"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="FL_hip" joint="FL_hip"/>
    <motor name="FL_thigh" joint="FL_thigh"/>
    <motor name="FL_calf" joint="FL_calf"/>
    <motor name="FR_hip" joint="FR_hip"/>
    <motor name="FR_thigh" joint="FR_thigh"/>
    <motor name="FR_calf" joint="FR_calf"/>
    <motor name="RL_hip" joint="RL_hip"/>
    <motor name="RL_thigh" joint="RL_thigh"/>
    <motor name="RL_calf" joint="RL_calf"/>
    <motor name="RR_hip" joint="RR_hip"/>
    <motor name="RR_thigh" joint="RR_thigh"/>
    <motor name="RR_calf" joint="RR_calf"/>
  </actuator>
</mujoco>
