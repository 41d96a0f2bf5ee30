"""The shapes that are kept of a model, and the picture that is made of them."""

from itertools import product

import numpy as np
import pytest
from PIL import ImageColor
from tiny_robots import compiled

from situated.worlds.robot import picture
from situated.worlds.robot.drawing import drawing_of

SLIDE = '<joint type="slide" axis="1 0 0"/>'
DIAMOND = '<asset><mesh name="diamond" vertex=".1 0 0  -.1 0 0  0 .2 0  0 -.2 0  0 0 .3  0 0 -.3"/></asset>'
ROOT_HALF = 0.5**0.5


def drawn(bodies):
    return drawing_of(compiled(bodies, DIAMOND), None, 1)


def shape_of(geom):
    (shape,) = drawn(f"<body>{SLIDE}<geom {geom}/></body>").shapes
    return shape


def reach(shape, directions):
    return (np.array(shape.points) @ np.transpose(directions)).max(axis=0) + shape.radius


@pytest.mark.parametrize(
    ("geom", "half_sizes"),
    [
        ('size=".1"', [0.1, 0.1, 0.1]),
        ('type="capsule" size=".1 .3"', [0.1, 0.1, 0.4]),
        ('type="cylinder" size=".1 .3"', [0.1, 0.1, 0.3]),
        ('type="box" size=".1 .2 .3"', [0.1, 0.2, 0.3]),
        ('type="box" size=".1 .2 .3" xyaxes="0 1 0  0 0 1"', [0.3, 0.1, 0.2]),
        ('type="ellipsoid" size=".1 .2 .3"', [0.1, 0.2, 0.3]),
        ('type="mesh" mesh="diamond"', [0.1, 0.2, 0.3]),
    ],
)
def test_a_shape_reaches_as_far_as_its_geom_along_each_axis(geom, half_sizes):
    shape, centre = shape_of(f'{geom} pos="1 2 3"'), np.array([1, 2, 3])
    assert reach(shape, np.eye(3)) == pytest.approx(centre + half_sizes, abs=1e-4)
    assert -reach(shape, -np.eye(3)) == pytest.approx(centre - half_sizes, abs=1e-4)


def test_a_cylinder_is_as_wide_across_its_diagonals():
    diagonals = list(product((-ROOT_HALF, ROOT_HALF), (-ROOT_HALF, ROOT_HALF), [0]))
    assert reach(shape_of('type="cylinder" size=".1 .3"'), diagonals) == pytest.approx(0.1, abs=1e-4)


PAIR = f"""
<body name="upper" pos="0 0 1">{SLIDE}<geom size=".1"/>
  <body name="lower" pos=".3 0 .4"><joint/>{SLIDE}<geom size=".05"/></body>
</body><geom type="box" size="9 9 .1"/>"""


def test_a_robots_size_spans_its_links_and_not_the_scenery():
    assert drawn(PAIR).size == pytest.approx(0.5 + 2 * 0.1)


def test_a_fixed_robots_centre_is_the_mean_of_its_links():
    assert drawn(PAIR).centre == pytest.approx([0.15, 0, 1.2])


def test_each_body_has_its_own_joints():
    joints = {body.name: [(joint.kind, joint.at) for joint in body.joints] for body in drawn(PAIR).bodies}
    assert joints == {"world": [], "upper": [("slide", 0)], "lower": [("hinge", 1), ("slide", 2)]}


def test_a_geom_that_is_only_for_show_is_left_out_beside_those_that_collide():
    geoms = '<geom size=".1" contype="2" conaffinity="0"/><geom size=".2" contype="0"/>'
    shapes = drawn(f'<body>{SLIDE}{geoms}<geom size=".3" contype="0" conaffinity="0"/></body>').shapes
    assert [shape.radius for shape in shapes] == [0.1, 0.2]


def test_a_link_without_geoms_is_a_thin_rod_to_its_child_or_through_its_centre_of_mass():
    link = '<joint/><inertial pos="0 .1 0" mass="1" diaginertia="1 1 1"/>'
    shapes = drawn(f'<body>{link}<body pos="0 0 .5">{link}</body></body><body name="marker"/>').shapes
    assert [shape.points for shape in shapes] == [[[0, 0, 0], [0, 0, 0.5]], [[0, 0, 0], [0, 0.2, 0]]]
    assert all(0 < shape.radius < 0.05 for shape in shapes)


COLOURS = {
    "base": picture._BASE_COLOUR,
    "link": picture._LINK_COLOUR,
    "scenery": picture._SCENERY_COLOUR,
    "push": picture._PUSH_COLOUR,
    "grid": picture._GRID_COLOUR,
}


def ball(others="", inside="", at=(0, 0), push=(0, 0, 0, 0, 0, 0)):
    """A picture of a free ball that is 0.2 m wide, and rests on the floor."""
    model = compiled(f'<body><freejoint/><geom size=".1"/>{inside}</body>{others}')
    pushes = np.zeros((model.nbody, 6))
    pushes[1] = push
    return picture.draw_robot(model, drawing_of(model, 1, 1), np.array([*at, 0.1, 1, 0, 0, 0]), pushes)


def pixels_of(image, part):
    """The row and the column of each pixel that has the part's colour."""
    red, green, blue = ImageColor.getrgb(COLOURS[part])
    return np.argwhere((image[..., 0] == red) & (image[..., 1] == green) & (image[..., 2] == blue))


def test_the_view_neither_stretches_nor_mirrors_the_world():
    centre, *ends = picture._Camera(np.zeros(3), 1.0).project([np.zeros(3), *np.eye(3)])
    axes = np.array(ends) - centre  # as right, down and away, which are right-handed
    assert axes @ axes.T == pytest.approx(np.eye(3), abs=1e-12)
    assert np.linalg.det(axes) == pytest.approx(1)


def test_the_view_is_upright_and_from_above():
    centre, top = picture._Camera(np.zeros(3), 1.0).project([[0, 0, 0], [0, 0, 1]])
    assert np.sign(top - centre).tolist() == [0, -1, -1]


def test_a_ball_is_a_whole_disc_in_the_middle_wherever_it_has_gone():
    image = ball(at=(7, -3))
    disc = pixels_of(image, "base")
    height, width = np.ptp(disc, axis=0)
    assert image.shape == (480, 640, 3)
    assert 240 < height < 470
    assert len(disc) == pytest.approx(np.pi / 4 * height * width, rel=0.03)
    assert disc.mean(axis=0) == pytest.approx([240, 320], abs=40)


def test_the_floor_is_seen_to_move_under_a_robot_far_from_its_start():
    before, after = (pixels_of(ball(at=(x, -3)), "grid") for x in (7, 7.01))
    assert len(before) > 0
    assert not np.array_equal(before, after)


@pytest.mark.parametrize(("y", "is_seen"), [(-0.05, True), (0.05, False)])
def test_a_link_is_seen_only_on_the_near_side_of_the_base(y, is_seen):
    image = ball(inside=f'<body pos="0 {y} 0"><geom size=".03"/></body>')
    assert (len(pixels_of(image, "link")) > 1000) == is_seen


def test_scenery_in_front_of_a_robot_does_not_hide_it():
    image = ball('<geom type="box" size="1 .01 1" pos="0 -.2 0"/>')
    assert len(pixels_of(image, "scenery")) > 1000
    assert len(pixels_of(image, "base")) == len(pixels_of(ball(), "base"))


def test_a_push_from_below_is_drawn_from_the_bottom_of_a_ball_to_its_centre():
    image = ball(push=(0, 0, 30, 5, 0, 0))
    disc, mark = pixels_of(image, "base"), pixels_of(image, "push")
    assert mark.min(axis=0) == pytest.approx(disc.mean(axis=0), abs=15)
    assert mark.max(axis=0) == pytest.approx([disc[:, 0].max(), 320], abs=15)
