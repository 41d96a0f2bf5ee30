"""The figures of `transfer`."""

from itertools import cycle

from situated.populations.findings import NetCurve, SplitResult
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.drawing import DASHES, GREEN, GREY, SERIES, Chart

_MARGIN_SHARE = 0.2
_MARGIN_BITS = 0.2
"""Below the least net, a curve's axis has `_MARGIN_SHARE` of the range that it shows, and this many bits more."""
_CURVE_HEIGHT = 360


def draw_costs(title: str, result: SplitResult) -> Chart:
    """Draw a bar for each predictor, of its loss and then its charge."""
    losses = [costs.loss.mean for costs in result.predictors]
    charges = [costs.charge.mean for costs in result.predictors]
    nets = [costs.net.mean for costs in result.predictors]
    whiskers = drawing.make_whiskers(nets, [costs.net.interval for costs in result.predictors])
    bars = [
        make_bars("loss", losses, {"color": GREY}),
        make_bars("charge", charges, drawing.make_hatched_fill(GREEN, "/"), error_x=whiskers),
    ]
    names = [costs.predictor for costs in result.predictors]
    figure = make_bar_figure(names, bars, drawing.make_axis("bits a stack"), [f"{net:.1f}" for net in nets])
    return Chart(title, figure, "Shorter is better. The whisker is the net's 95% interval.")


def draw_curve(title: str, axis_title: str, curve: NetCurve) -> Chart:
    """Draw a line for each predictor's net, on a scale that runs from the best to a little beyond knowing nothing."""
    labels = [f"{value:g}" for value in curve]
    points = list(curve.values())
    lines = []
    for predictor, (colour, symbol), dash in zip(points[0], SERIES, cycle(DASHES), strict=False):
        lines.append(drawing.make_series(predictor, labels, [nets[predictor] for nets in points], colour, symbol, dash))

    least = min(min(nets.values()) for nets in points)
    knowing_nothing = points[0]["controller-only"]
    margin = _MARGIN_SHARE * (knowing_nothing - least) + _MARGIN_BITS
    x_axis = drawing.make_axis(axis_title, type="category")
    y_axis = drawing.make_axis("net bits a stack", range=[least - margin, knowing_nothing + 2 * margin])
    figure = drawing.make_figure(lines, x_axis, y_axis, height=_CURVE_HEIGHT)
    note = "Lower is better. The full trace leaves the picture where it costs far more than knowing nothing."
    return Chart(title, figure, note)
