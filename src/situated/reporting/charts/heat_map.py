"""A heat map with a text in each cell. Sizes are in pixels."""

from collections.abc import Sequence

from situated.reporting.charts.drawing import (
    HEIGHT_BESIDE_ROWS,
    ROW_HEIGHT,
    Axis,
    Figure,
    format_label,
    format_tick_labels,
    make_axis,
    make_figure,
)

_MOST_TICKS_OF_A_MAP = 14
_TALLEST_MAP = 620


def make_heat_map(
    across: tuple[str, Sequence[str]],
    down: tuple[str, Sequence[str]],
    values: list[list[float | None]],
    words: list[list[str]],
    scale: list[str],
) -> Figure:
    """Make a heat map whose cells also have words. Its rows run downwards, as a table's do.

    Args:
        across: The title of the horizontal axis, and the name of each column.
        down: The title of the vertical axis, and the name of each row.
        values: For each row, its cells' values from 0 to 1. A cell with None is blank.
        words: For each row, its cells' texts.
        scale: The colours of evenly spaced values from 0 to 1.
    """
    _, column_names = across
    _, row_names = down
    hover = []
    for row_name, row in zip(row_names, words, strict=True):
        named_cells = zip(column_names, row, strict=True)
        hover.append(
            [f"{format_label(column_name)}, {format_label(row_name)}: {word}" for column_name, word in named_cells]
        )
    trace = {
        "type": "heatmap",
        "z": values,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[place / (len(scale) - 1), colour] for place, colour in enumerate(scale)],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": words,
        "texttemplate": "%{text}",
        "hovertext": hover,
        "hoverinfo": "text",
    }
    x = _axis_of_cells(*across)
    y = _axis_of_cells(*down) | {"autorange": "reversed"}
    height = min(_TALLEST_MAP, HEIGHT_BESIDE_ROWS + ROW_HEIGHT * len(row_names))
    return make_figure([trace], x, y, height=height)


def _axis_of_cells(title: str, names: Sequence[str]) -> Axis:
    stride = 1 + len(names) // _MOST_TICKS_OF_A_MAP
    places = list(range(0, len(names), stride))
    return make_axis(title, tickvals=places, ticktext=format_tick_labels(names[::stride]), showgrid=False)
