"""Whole paths and the answers that come from them, against cases whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, HOUR, YEAR
from meltemi_models.forecasts.bands import skewed
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.forecast import LEVELS, MASSES, NORMAL, POTENTIAL, UNADJUSTED, Forecast
from meltemi_models.forecasts.joint_errors import NO_ERRORS, Errors
from meltemi_models.forecasts.portfolio import Member, sum_of
from meltemi_models.forecasts.trajectories import Trajectories
from meltemi_models.synthetic import SITES

LOAD, WIND = SITES["load"].changed(resolution="PT1H"), SITES["wind"]
TOMORROW = LOAD.delivery_day(20_000)


def normal(mean=100.0, deviation=10.0, memory=0.8, site=LOAD, period=TOMORROW, seed=0):
    mean, deviation = (np.broadcast_to(each, len(period)) * 1.0 for each in (mean, deviation))
    forecast = Forecast(period, mean, mean[:, None] + deviation[:, None] * NORMAL)
    return Trajectories(site, forecast, Dependence.read({"error_memory": memory}, site), period.start - YEAR, seed)


def changed(paths, **fields):
    return replace(paths, forecast=replace(paths.forecast, **fields))


def at_step(step, period=TOMORROW):
    return LOAD.changed(resolution=step).grid.covering(period.start, period.end)


def spread_of_mean(count, memory):
    return np.sqrt(np.mean(memory ** np.abs(np.arange(count)[:, None] - np.arange(count))))


def test_samples_have_the_served_quantiles_and_run_together():
    paths = normal(mean=np.linspace(50, 150, 24))
    samples = paths.samples(TOMORROW, 200)
    np.testing.assert_allclose(
        np.quantile(samples, LEVELS, axis=0, method="hazen").T, paths.forecast.quantiles, atol=0.2
    )
    assert np.diag(np.corrcoef(samples.T), 1).mean() == pytest.approx(0.8, abs=0.04)


def test_a_forecast_gives_the_same_paths_each_time_in_any_part_and_at_any_step():
    whole = normal().samples(TOMORROW, 5)
    evening = TOMORROW.between(TOMORROW.first + 18, TOMORROW.stop - 2)
    np.testing.assert_array_equal(normal().samples(evening, 5), whole[:, 18:22])
    np.testing.assert_allclose(normal().samples(at_step("PT4H"), 5), whole.reshape(5, 6, 4).mean(axis=2))
    np.testing.assert_allclose(normal().samples(at_step("PT15M"), 5).reshape(5, 24, 4).mean(axis=2), whole)
    assert not np.allclose(normal(seed=1).samples(TOMORROW, 5), whole)


@pytest.mark.parametrize("step", ["PT15M", "PT1H", "P1D"])
def test_any_quantile_lies_in_order_among_the_served_ones(step):
    levels, period = np.arange(1, 200) / 200, at_step(step)
    quantiles = normal().quantiles(period, levels)
    assert (np.diff(quantiles) > 0).all()
    np.testing.assert_allclose(quantiles[:, np.isin(levels, LEVELS)], normal().on(period).quantiles)


def test_a_quantile_between_the_served_ones_is_that_of_the_distribution():
    assert normal().quantiles(TOMORROW, [0.35])[0] == pytest.approx(100 + 10 * ndtri(0.35))


@pytest.mark.parametrize(("memory", "in_any"), [(0, 1 - ndtr(1.5) ** 24), (1, 1 - ndtr(1.5))])
def test_the_chance_of_passing_a_threshold_at_all_depends_on_how_errors_last(memory, in_any):
    chances = normal(memory=memory).exceedance(TOMORROW, 115)
    np.testing.assert_allclose(chances.each, 1 - ndtr(1.5), atol=0.001)
    assert chances.any == pytest.approx(in_any, abs=0.12 if memory == 0 else 0.015)
    assert chances.all <= chances.each.min() <= chances.each.max() <= chances.any


@pytest.mark.parametrize(("step", "count"), [("PT15M", 1), ("PT4H", 4), ("P1W", 168)])
def test_a_coarser_step_has_the_spread_of_a_mean_of_lasting_errors(step, count):
    week = LOAD.changed(resolution="P1W").delivery_day(20_000)
    coarse = normal(0, 1, period=at_step("PT1H", week)).on(at_step(step, week))
    np.testing.assert_allclose(coarse.quantiles.mean(axis=0) / spread_of_mean(count, 0.8), NORMAL, rtol=0.1, atol=0.05)


@pytest.mark.parametrize(
    ("kind", "unit", "expected"),
    [
        ("load", "MW", (2400, "MWh")),
        ("load", "kWh", (2400, "kWh")),
        ("inflow", "m3/s", (100 * DAY, "m3")),
        ("inflow", "cfs", (100 * DAY, "ft3")),
        ("inflow", "Ml/day", (100, "Ml")),
    ],
)
def test_a_total_is_the_energy_or_volume_with_its_unit(kind, unit, expected):
    paths = normal(site=LOAD.changed(kind=kind, unit=unit))
    total = paths.total(TOMORROW)
    assert (total.value, total.unit) == pytest.approx(expected)
    np.testing.assert_allclose(
        total.quantiles / total.value, paths.on(at_step("P1D")).quantiles[0] / paths.on(at_step("P1D")).value
    )
    assert paths.total(at_step("PT15M")).document() == total.document()


def test_a_head_has_no_total():
    with pytest.raises(BadRequestError, match="does not add up"):
        normal(site=LOAD.changed(kind="aquifer", unit="m")).total(TOMORROW)


@pytest.mark.parametrize("step", ["PT15M", "PT1H", "PT4H"])
def test_no_path_or_tail_passes_zero_the_capacity_or_a_cap(step):
    ceiling, paths = np.where(np.arange(24) < 12, 30, 22), normal(np.linspace(2, 28, 24)[::-1], 9, site=WIND)
    paths = changed(
        paths,
        quantiles=paths.forecast.quantiles.clip(0, ceiling[:, None]),
        extras={POTENTIAL: np.where(ceiling < 30, paths.forecast.value, np.nan)},
        bounds=np.column_stack([np.zeros(24), ceiling]),
    )
    period = at_step(step)
    for values in (paths.samples(period, 1000), paths.quantiles(period, [0.005, 0.995]).T):
        assert 0 <= values.min() <= values.max() <= 30
        assert values[:, len(period) // 2 :].max() <= 22
    assert paths.exceedance(period, 30).any == 0


def test_paths_move_with_an_adjustment_and_finer_steps_keep_its_edges():
    plain, added = normal(), np.where(np.arange(24) == 10, 40, 0)
    adjusted = changed(normal(100 + added), extras={UNADJUSTED: np.where(added, 100, np.nan)})
    np.testing.assert_allclose(adjusted.samples(TOMORROW, 20), plain.samples(TOMORROW, 20) + added)
    finer = adjusted.on(at_step("PT15M"))
    np.testing.assert_allclose(finer.value, 100 + added.repeat(4))
    np.testing.assert_allclose(finer.extras[UNADJUSTED], np.where(added, 100, np.nan).repeat(4))


@pytest.mark.parametrize(
    ("field", "ask"),
    [
        ("samples", lambda paths: paths.samples(TOMORROW, 1001)),
        ("samples", lambda paths: paths.samples(at_step("PT1M"), 1000)),
        ("quantiles", lambda paths: paths.quantiles(TOMORROW, [0.001])),
        ("quantiles", lambda paths: paths.quantiles(TOMORROW, [np.nan])),
        ("threshold", lambda paths: paths.exceedance(TOMORROW, np.nan)),
    ],
)
def test_what_is_past_a_limit_is_refused_by_name(field, ask):
    with pytest.raises(BadRequestError) as refusal:
        ask(normal())
    assert refusal.value.field == field


def errors_of(scaled):
    days, hours = np.divmod(np.arange(len(scaled)), 24)
    return Errors((days - 1) * DAY, days * DAY + hours * HOUR, scaled)


@pytest.mark.parametrize("memory", [0.3, 0.7, 0.95])
def test_the_dependence_of_validation_errors_is_recovered(memory):
    noise = np.random.default_rng(1).standard_normal(24 * 300)
    fitted = Dependence.fitted(errors_of(lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)), LOAD)
    samples = replace(normal(), dependence=Dependence.read(fitted.stored(), LOAD)).samples(TOMORROW, 1000)
    assert np.diag(np.corrcoef(samples.T), 1).mean() == pytest.approx(memory, abs=0.05)
    assert samples.mean(axis=1).std() / 10 == pytest.approx(spread_of_mean(24, memory), rel=0.2)


def test_without_validation_errors_the_kinds_usual_dependence_holds():
    assert Dependence.fitted(NO_ERRORS, WIND) == Dependence.usual(WIND)


def test_a_portfolios_paths_are_distributed_as_the_sums_of_its_members():
    by_day = 25 * np.sin(np.arange(24) * np.pi / 24)
    slow, fast = normal(200, 8, memory=0.97, seed=1), normal(3 * by_day, by_day / 2, memory=0.5, seed=2)
    apart = [errors_of(each) for each in np.random.default_rng(0).standard_normal((2, 24 * 300))]
    forecast, dependence = sum_of([Member(slow, 1, apart[0]), Member(fast, -1, apart[1])], TOMORROW)
    drawn = Trajectories(LOAD, forecast, dependence, slow.issued_at).samples(TOMORROW, 1000)
    summed = slow.samples(TOMORROW, 1000) - fast.samples(TOMORROW, 1000)
    for figure in (lambda x: x.mean(axis=1), lambda x: x.min(axis=1), lambda x: np.abs(np.diff(x)).max(axis=1)):
        expected = np.quantile(figure(summed), [0.1, 0.5, 0.9])
        np.testing.assert_allclose(np.quantile(figure(drawn), [0.1, 0.5, 0.9]), expected, atol=0.15 * np.ptp(expected))


def test_a_portfolio_has_the_bounds_and_the_adjustments_of_its_members():
    load = changed(normal(), bounds=np.tile([0, np.inf], (24, 1)))
    farm = changed(
        normal(10, 2, site=WIND),
        bounds=np.tile([0, 30], (24, 1)),
        extras={UNADJUSTED: np.where(np.arange(24) == 3, 15, np.nan)},
    )
    forecast, _ = sum_of([Member(load, 1, NO_ERRORS), Member(farm, -2, NO_ERRORS)], TOMORROW)
    assert forecast.bounds[0].tolist() == [-60, np.inf]
    np.testing.assert_allclose(forecast.extras[UNADJUSTED], np.where(np.arange(24) == 3, 70, np.nan))


def test_a_rivers_errors_last_through_a_dry_spell_and_are_new_with_the_rain():
    site = SITES["inflow"].changed(resolution="P1D")
    days = site.grid.covering(TOMORROW.start, TOMORROW.start + 6 * DAY)
    flow = np.array([10, 10, 10, 40, 40, 40])
    paths = replace(normal(flow, flow / 5, site=site, period=days), dependence=Dependence.usual(site))
    dry, _, rain, *_ = np.diag(np.corrcoef(paths.samples(days, 1000).T), 1)
    assert rain < 0.6 < 0.95 < dry


def test_a_band_with_a_skew_reaches_further_up_and_keeps_its_mean():
    plain, leaning = skewed(np.tile(2 * NORMAL, (2, 1)), np.array([0, 5]))
    np.testing.assert_allclose(plain, 2 * NORMAL, atol=1e-4)
    assert leaning[-1] > plain[-1] > -leaning[0]
    assert leaning @ MASSES == pytest.approx(0, abs=0.02)
