"""Builds the report's charts as plain geometry, which the template renders as SVG."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wenda_calibration.analysis.ctt import ExamScores
from wenda_calibration.analysis.irt_estimates import IrtEstimates
from wenda_calibration.analysis_result import OptionPull
from wenda_calibration.irt.response_functions import QUADRATURE_NODES
from wenda_runtime.i18n import LocalizedText

type Points = list[tuple[float, float]]
type TickLabels = dict[float, LocalizedText | str]

MAX_BAR_COUNT = 20
MAX_OPTION_LINES = 7

_PLOTTED_NODE_MASK = abs(QUADRATURE_NODES) < 4.01
_PLOTTED_ABILITIES = QUADRATURE_NODES[_PLOTTED_NODE_MASK]
_ABILITY_TICKS: TickLabels = {tick: str(tick) for tick in range(-4, 5, 2)}
_FRACTION_TICKS: TickLabels = {0: "0", 0.5: "50%", 1: "100%"}
_QUARTILE_TICKS: TickLabels = {
    0: LocalizedText("report.weakest"),
    1: "",
    2: "",
    3: LocalizedText("report.strongest"),
}


@dataclass(frozen=True)
class Polyline:
    points: Points
    label: LocalizedText | str = ""
    is_primary: bool = True


@dataclass(frozen=True)
class SvgChart:
    """A chart in data coordinates. The smallest and largest tick define the range of each axis."""

    caption: LocalizedText
    x_ticks: TickLabels
    y_ticks: TickLabels
    lines: list[Polyline] = field(default_factory=list)
    markers: Points = field(default_factory=list)
    bars: list[tuple[float, float, float]] = field(default_factory=list)  # Left edge, right edge and height.

    def normalize_x(self, x: float) -> float:
        """Return `x` as a fraction of the plot's width."""
        return (x - min(self.x_ticks)) / (max(self.x_ticks) - min(self.x_ticks))

    def normalize_y(self, y: float) -> float:
        """Return `y` as a fraction of the plot's height."""
        return y / max(self.y_ticks)


def build_score_histogram(exam_scores: ExamScores) -> SvgChart:
    """Return the histogram of total scores: in points if all have the same maximum, otherwise in percent."""
    has_common_maximum = np.ptp(exam_scores.max_total_scores) < 1e-9
    max_total = float(exam_scores.max_total_scores[0]) if has_common_maximum else 100.0
    totals = exam_scores.total_scores / exam_scores.max_total_scores * max_total
    if has_common_maximum and np.allclose(totals, totals.round()):
        # The bin width is a multiple of the totals' step, so that each bin covers equally many values.
        step = int(np.gcd.reduce(totals.round().astype(int), initial=round(max_total))) or 1
        bin_width = step * math.ceil(max_total / step / MAX_BAR_COUNT / 2)
        edges = np.arange(-step / 2, max_total + bin_width, bin_width).tolist()
    else:
        edges = np.linspace(0, max_total, MAX_BAR_COUNT + 1).tolist()
    counts = np.histogram(totals.clip(0, max_total), edges)[0].tolist()
    x_ticks = {tick: label for tick, label in _compute_ticks(max_total).items() if tick <= max_total}
    return SvgChart(
        LocalizedText("report.histogram")
        if has_common_maximum
        else LocalizedText("report.percentage_histogram"),
        {edges[0]: "", edges[-1]: ""} | x_ticks,
        _compute_ticks(max(4, *counts)),
        bars=list(zip(edges[:-1], edges[1:], counts, strict=True)),
    )


def build_information_chart(estimates: IrtEstimates, candidate_counts: Iterable[int]) -> SvgChart:
    """Return the test information of the average paper, weighting each item by `candidate_counts`."""
    total_count = len(estimates.eap_abilities[0])
    information = np.fromiter(candidate_counts, float) @ estimates.item_information / total_count
    information = information[_PLOTTED_NODE_MASK]
    line = Polyline(list(zip(_PLOTTED_ABILITIES, information, strict=True)))
    caption = LocalizedText("report.information_chart")
    return SvgChart(caption, _ABILITY_TICKS, _compute_ticks(max(information.max(), 0.1)), [line])


def build_item_chart(estimates: IrtEstimates, item_index: int) -> SvgChart:
    """Return the item characteristic curve, with the observed mean score of each ability group."""
    candidate_counts, abilities, observed_fractions, *_ = estimates.ability_group_statistics[:, item_index]
    plotted_mask = (candidate_counts > 0.5) & (abs(abilities) <= 4)
    expected_fractions = estimates.expected_fractions[item_index, _PLOTTED_NODE_MASK]
    line = Polyline(list(zip(_PLOTTED_ABILITIES, expected_fractions, strict=True)))
    markers = list(zip(abilities[plotted_mask], observed_fractions[plotted_mask], strict=True))
    return SvgChart(LocalizedText("report.item_chart"), _ABILITY_TICKS, _FRACTION_TICKS, [line], markers)


def build_option_chart(options: list[OptionPull]) -> SvgChart:
    """Return the trace lines of the keys and the most frequent distractors, by quartile."""
    plotted_options = sorted(options, key=lambda option: (not option.is_key, -option.n))[:MAX_OPTION_LINES]
    lines = [
        Polyline(list(enumerate(option.by_quarter)), _get_option_label(option), option.is_key)
        for option in options
        if option in plotted_options
    ]
    return SvgChart(LocalizedText("report.option_chart"), _QUARTILE_TICKS, _FRACTION_TICKS, lines)


def _get_option_label(option: OptionPull) -> LocalizedText:
    if option.is_key:
        return LocalizedText("report.key_legend", option=option.option, count=option.n)
    return LocalizedText(
        "report.option_legend", option=option.option or LocalizedText("report.omitted"), count=option.n
    )


def _compute_ticks(max_value: float) -> TickLabels:
    """Return round numbers from 0 that cover `max_value` in at most five steps."""
    magnitude = 10 ** math.floor(math.log10(max_value / 5))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if 5 * magnitude * factor >= max_value)
    return {index * step: f"{index * step:,g}" for index in range(math.ceil(max_value / step) + 1)}
