"""The section of `curve`."""

from markupsafe import Markup

from boxsift.analyses.curve import Curve
from boxsift.dataset.model import Dataset
from boxsift.report.frame import Section, section
from boxsift.report.style import BLUE, FAINT, inline_svg, new_figure, styled


def curve_section(result: Curve, dataset: Dataset) -> Section:
    return section("curve", "More data", dataset.root, result=result, chart=Markup(_chart(result)))


@styled()
def _chart(result: Curve) -> str:
    figure = new_figure(4.8, 2.9)
    axes = figure.subplots()
    images, ap50 = zip(*((p.images, 100 * p.ap50) for p in result.points), strict=True)
    axes.plot(images, ap50, "o-", color=BLUE, clip_on=False)
    for place in zip(images, ap50, strict=True):
        axes.annotate(f"{place[1]:.1f}", place, (0, 7), textcoords="offset points", ha="center")
    axes.set_xscale("log", base=2)
    axes.set_xticks(images, [f"{count:,}" for count in images])
    axes.minorticks_off()
    axes.margins(x=0.08)
    axes.set(xlabel="Training images, doubling at each step", ylabel="AP50")
    axes.set_ylim(0, 1.15 * max(*ap50, 1))
    axes.grid(axis="y", color=FAINT)
    return inline_svg(figure, "AP50 against the number of training images")
