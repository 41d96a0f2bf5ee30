"""What is known of a robot's world before MuJoCo is imported."""

import math

import pytest

from situated.worlds.robot.assets import files_read_by
from situated.worlds.robot.world import RobotWorld


def test_files_are_found_beside_the_model_and_beside_any_file_that_it_includes(write):
    scene = write("scene.xml", '<mujoco><include file="arm/arm.xml"/><include file="leg/leg.xml"/></mujoco>')
    needed = [
        write("arm/arm.xml", '<mujoco><include file="hand.xml"/></mujoco>'),
        write("arm/hand.xml", '<mujoco><mesh file="palm.stl"/><mesh file="shared.stl"/></mujoco>'),
        write("arm/palm.stl", ""),
        write("leg/leg.xml", '<mujoco><include file="foot.xml"/></mujoco>'),
        write("leg/foot.xml", '<mujoco><mesh file="sole.stl"/><!-- <mesh file="old.stl"/> --></mujoco>'),
        write("leg/sole.stl", ""),
        write("shared.stl", ""),
    ]
    write("leg/old.stl", "")
    assert files_read_by(scene) == sorted(needed)


def test_a_mesh_is_found_in_the_meshdir_without_the_folders_of_its_name(write):
    scene = write("scene.xml", '<mujoco><compiler meshdir="all" strippath="true"/><mesh file="cad/a.stl"/></mujoco>')
    mesh = write("all/a.stl", "")
    assert files_read_by(scene) == [mesh]


@pytest.mark.parametrize("heading", [-90, 12.5, "random"])
def test_a_heading_is_a_number_or_random(heading):
    assert RobotWorld(model="a.xml", dt=0.01, heading=heading).heading == heading


@pytest.mark.parametrize("heading", [math.inf, math.nan, "north", True])
def test_any_other_heading_is_refused(heading):
    with pytest.raises(ValueError, match="number of degrees"):
        RobotWorld(model="a.xml", dt=0.01, heading=heading)


def test_a_model_counts_as_code_since_it_can_load_plugins():
    assert RobotWorld(model="a.xml", dt=0.01).names_code()
