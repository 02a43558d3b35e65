"""Finds the periods of a series from the peaks of its periodogram. The times need not be evenly spaced."""

import math
from typing import NamedTuple

import numpy as np

from kernelcli.system.arrays import Floats

# A period must fit this many times into the series. Anything slower cannot be told from a trend.
_LEAST_CYCLES = 3
_OVERSAMPLING = 6
_MOST_CYCLES = 10_000
_MOST_CYCLES_FOR_EACH_TIME = 25
# The times lie on a grid if, at the grid's frequency, the mean of their phasors is at least this long.
_ON_GRID = 0.9
_TREND_DEGREE = 3
_NEIGHBOURS = 25 * _OVERSAMPLING
# A peak must be this many times the median of its neighbours. White noise reaches that once in 16,000 frequencies.
_PROMINENCE = 14
_MOST_WAVES = 12
# A wave with less than this share of the first wave's power may be only what the fit of that wave left behind.
_LEAST_POWER = 1e-3
_HARMONICS = 10
# The strongest wave of a period is taken to be among this many of its first harmonics.
_LEADING_HARMONICS = 6
_TOLERANCE = 0.15  # How far a harmonic may be from its exact frequency, in cycles over the whole series.
_MOST_PERIODS = 3


class _Wave(NamedTuple):
    """One sinusoid in the series."""

    cycles: float
    power: float
    # Whether little power is left beside it. The slow swings of a random walk stand out too, but are not sharp.
    is_sharp: bool


def periods_of(times: Floats, targets: Floats) -> list[float]:
    """Return the periods whose peaks stand out, strongest first.

    Harmonics are left out, because a periodic kernel already includes them. The strongest peak may itself be a
    harmonic, and the period is then the multiple of it that accounts for the other peaks.
    """
    waves = [one for at, one in enumerate(_waves(times, targets)) if at == 0 or one.is_sharp]
    found: list[float] = []
    while waves:
        leading, *waves = waves
        count = _fundamental(leading.cycles, waves)
        found.append(float(np.ptp(times)) / count)
        # A cycle whose size or shape drifts has side lobes for a few cycles on either side of its harmonics.
        lobes = leading.cycles * np.arange(1, _LEADING_HARMONICS + 1)
        waves = [
            one
            for one in waves
            if not _is_harmonic(one, count) and np.abs(one.cycles - lobes).min() > _LEAST_CYCLES + 1
        ]
    return found[:_MOST_PERIODS]


def strongest_period(times: Floats, targets: Floats) -> list[float]:
    """Return a list of the one period with the most power, or an empty list if there are too few times.

    This is a guess for a series that is too short for any peak to stand out, such as the first of forward folds.
    """
    if not len(cycles := _frequencies(times, slowest=1)):
        return []
    power = _periodogram(times, _residuals(times, targets, trend_degree=1), cycles)
    return [float(np.ptp(times) / cycles[(power - np.median(power) * _needed_prominence(cycles)).argmax()])]


def _fundamental(cycles: float, others: list[_Wave]) -> float:
    """Return the whole fraction of a frequency that has the most waves as harmonics. Ties go to the largest."""
    fractions = [
        cycles / n for n in range(1, _LEADING_HARMONICS + 1) if n == 1 or cycles / n >= _LEAST_CYCLES
    ]
    return max(fractions, key=lambda count: sum(_is_harmonic(one, count) for one in others))


def _is_harmonic(wave: _Wave, fundamental: float) -> bool:
    return bool(np.abs(wave.cycles - fundamental * np.arange(1, _HARMONICS + 1)).min() < _TOLERANCE)


def _waves(times: Floats, targets: Floats) -> list[_Wave]:
    """Return the sinusoids that stand out, strongest first.

    Each is subtracted before the next is sought, which is known as prewhitening. At uneven times a sinusoid leaks
    power to every frequency, so it would otherwise hide weaker ones, and its aliases would count as periods.
    """
    if not len(cycles := _frequencies(times, slowest=_LEAST_CYCLES - 1)):
        return []
    waves: list[_Wave] = []
    power = _periodogram(times, _residuals(times, targets, _TREND_DEGREE), cycles)
    least = 1e-20 * float(np.square(targets).sum())
    while len(waves) < _MOST_WAVES and (peak := _highest_prominent_peak(cycles, power, least)):
        top, known = power[peak], tuple(one.cycles for one in waves)
        count = _refined(times, targets, known, float(cycles[peak]))
        power = _periodogram(times, _residuals(times, targets, _TREND_DEGREE, (*known, count)), cycles)
        # A random walk's power falls as the square of the frequency, so the power beside is corrected for that.
        beside = (power * np.square(cycles / count))[np.abs(cycles - count) < _LEAST_CYCLES + 1].mean()
        waves.append(_Wave(count, top, top > _PROMINENCE * beside))
        least = _LEAST_POWER * waves[0].power
    return waves


def _refined(times: Floats, targets: Floats, known: tuple[float, ...], cycles: float) -> float:
    """Return the frequency near `cycles` that fits best beside the known ones, from a parabola through three fits."""
    step = 1 / _OVERSAMPLING
    left, middle, right = (
        np.square(_residuals(times, targets, _TREND_DEGREE, (*known, cycles + offset))).sum()
        for offset in (-step, 0, step)
    )
    curvature = left - 2 * middle + right
    return (
        cycles + step * float(np.clip((left - right) / (2 * curvature), -2, 2)) if curvature > 0 else cycles
    )


def _highest_prominent_peak(cycles: Floats, power: Floats, least: float) -> int | None:
    """Return the index of the highest peak that stands out from its neighbours and has more than the least power."""
    is_peak = (power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]) & (cycles[1:-1] >= _LEAST_CYCLES)
    peaks = 1 + np.flatnonzero(is_peak & (power[1:-1] > least))
    for peak in peaks[np.argsort(-power[peaks])][:50].tolist():
        floor = np.median(power[max(peak - _NEIGHBOURS, 0) : peak + _NEIGHBOURS])
        if power[peak] > _needed_prominence(cycles[peak]) * floor:
            return peak
    return None


def _needed_prominence(cycles: Floats) -> Floats:
    """Return the prominence that a peak needs at each frequency.

    Each octave holds twice the frequencies of the last, and each unit of prominence halves the chance that noise
    reaches it. So with two more units an octave, searching further adds almost no false peaks.
    """
    return _PROMINENCE + 2 * np.log2(np.maximum(cycles / 50, 1))


def _frequencies(times: Floats, slowest: int) -> Floats:
    """Return the frequencies to search, in cycles over the whole series. There are none for very few times.

    Times on a grid cannot tell a frequency above half the grid's from its alias below. Uneven times have no such
    limit, and can show a period much shorter than their mean spacing (VanderPlas, 2018).
    """
    distinct = np.unique(times)
    if len(distinct) <= 4 * _LEAST_CYCLES:
        return np.empty(0)
    fastest = min(_MOST_CYCLES_FOR_EACH_TIME * len(distinct), _MOST_CYCLES)
    # A grid's step is not longer than most steps. At slower rates, times that come in bursts would look like a grid.
    longest_step = 2 * np.quantile(np.diff(distinct), 0.75)
    rates = np.arange(min(float(np.ptp(times) / longest_step), 2 * fastest), 2 * fastest, 1 / _OVERSAMPLING)
    if len(rates):
        window = _periodogram(distinct, np.full((len(distinct), 1), 1 / len(distinct)), rates)
        fastest = rates[window > _ON_GRID**2].min(initial=2 * fastest) / 2
    return np.arange(slowest, fastest, 1 / _OVERSAMPLING)


def _phases(times: Floats) -> Floats:
    return (times - times.min()) / np.ptp(times)


def _residuals(times: Floats, targets: Floats, trend_degree: int, cycles: tuple[float, ...] = ()) -> Floats:
    """Return the targets less their least-squares fit by a polynomial trend and sinusoids of these frequencies."""
    phases = _phases(times)
    angles = 2 * np.pi * np.outer(phases, cycles)
    trend = np.polynomial.legendre.legvander(2 * phases - 1, trend_degree)
    basis = np.hstack([trend, np.cos(angles), np.sin(angles)])
    return targets - basis @ np.linalg.lstsq(basis, targets)[0]


def _periodogram(times: Floats, values: Floats, cycles: Floats) -> Floats:
    """Return the power at each of the evenly spaced frequencies, summed over the columns of `values`."""
    # Each frequency is a coarse one plus a fine offset, so the transform is a product of two small matrices.
    stride = math.isqrt(len(cycles))
    angles = 2j * np.pi * _phases(times)
    coarse = np.exp(np.outer(cycles[::stride], angles))
    fine = np.exp(np.outer(angles, cycles[:stride] - cycles[0]))
    power = sum(np.square(np.abs((coarse * column) @ fine)) for column in values.T)
    return np.ravel(power)[: len(cycles)]
