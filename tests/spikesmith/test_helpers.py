import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from behavioral.errors import InputError
from behavioral.plotting import new_figure
from behavioral.quantities import format_quantity, parse_quantity
from behavioral.rates import binomial_interval, poisson_interval
from spikesmith.report import Report


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("2ms", "s", 2e-3),
        ("100 µs", "s", 1e-4),
        ("1.5min", "s", 90),
        ("100pS", "S", 1e-10),
        ("30fF", "F", 3e-14),
        ("-65mV", "V", -0.065),
        ("3e-3", "s", 3e-3),
        ("250k", "Hz", 250e3),
        ("2.4MS/s", "Hz", 2.4e6),
    ],
)
def test_quantities(text, unit, value):
    assert parse_quantity(text, unit) == value


@pytest.mark.parametrize("text", ["2mS", "2mV", "1meg", "1,5ms", "h", "nan", "inf", "1e999", ""])
def test_what_is_not_a_time_is_refused(text):
    with pytest.raises(InputError, match="expected a number in s"):
        parse_quantity(text, "s")


@given(st.floats(1e-17, 1e12), st.sampled_from(["s", "S", "F", "V", "A", "Hz"]))
def test_printed_quantities_read_back(value, unit):
    assert parse_quantity(format_quantity(value, unit, 12), unit) == pytest.approx(
        value, rel=1e-10, abs=0
    )


@given(st.text("0123456789.eE+-, kmusµ", max_size=8))
def test_any_text_gives_a_finite_number_or_a_message(text):
    try:
        assert math.isfinite(parse_quantity(text, "s"))
    except InputError as error:
        assert repr(text) in str(error)


@pytest.mark.parametrize(("count", "trials"), [(0, 200), (3, 10), (198, 200), (40, 40)])
def test_intervals_agree_with_scipy(count, trials):
    assert binomial_interval(count, trials) == pytest.approx(
        tuple(stats.binomtest(count, trials).proportion_ci())
    )
    high = poisson_interval(count, trials)[1]
    assert stats.poisson.cdf(count, high * trials) == pytest.approx(0.025)


def test_text_stays_text_in_a_report():
    markup = '"><script>x</script>'
    report = Report(markup).heading(markup).text(markup).table([markup], [[markup]])
    page = report.figure(new_figure()[0], markup).html()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 8
