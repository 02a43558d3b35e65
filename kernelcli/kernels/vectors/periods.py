"""Periods in a series, from the peaks of its periodogram. The times need not be evenly spaced."""

import numpy as np

from kernelcli.arrays import Floats

_LEAST_CYCLES = 3  # In the span of the times. Anything slower cannot be told from a trend.
_OVERSAMPLING = 6
_MOST_FREQUENCIES = 12_000
_TREND_DEGREE = 3
_NEIGHBOURS = 25 * _OVERSAMPLING
_PROMINENCE = 14  # Over the median of its neighbours. White noise reaches this once in 16,000 frequencies.
_HARMONICS = 6
_MOST_PERIODS = 3


def periods_of(times: Floats, targets: Floats) -> list[float]:
    """Those that stand out, strongest first. A harmonic is left out, since a periodic kernel has it anyway."""
    cycles, power = _periodogram(times, targets, _TREND_DEGREE, _LEAST_CYCLES - 1)
    found: list[float] = []
    is_peak = (power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]) & (cycles[1:-1] >= _LEAST_CYCLES)
    peaks = 1 + np.flatnonzero(is_peak & (power[1:-1] > 1e-20 * np.square(targets).sum()))
    for peak in peaks[np.argsort(-power[peaks])][:50].tolist():
        floor = np.median(power[max(peak - _NEIGHBOURS, 0) : peak + _NEIGHBOURS])
        left, top, right = power[peak - 1 : peak + 2]
        vertex = (left - right) / (2 * (left - 2 * top + right))  # Of the parabola through the three.
        count = cycles[peak] + vertex / _OVERSAMPLING
        # A strong peak has side lobes for a few cycles round it.
        is_new = all(
            np.abs(count - known * np.arange(1, _HARMONICS + 1)).min() > _LEAST_CYCLES + 1 for known in found
        )
        if top > _PROMINENCE * floor and is_new:
            found.append(float(count))
    return [float(np.ptp(times)) / count for count in found[:_MOST_PERIODS]]


def strongest_period(times: Floats, targets: Floats) -> list[float]:
    """A guess, if any, for a series too short for a peak to stand out, such as the first of forward folds."""
    cycles, power = _periodogram(times, targets, trend_degree=1, slowest=1)
    return [float(np.ptp(times) / cycles[power.argmax()])] if len(cycles) else []


def _periodogram(times: Floats, targets: Floats, trend_degree: int, slowest: int) -> tuple[Floats, Floats]:
    """Counts of cycles in the span of the times, and their power; none for very few times."""
    steps = np.diff(np.unique(times))
    if len(steps) < 4 * _LEAST_CYCLES:
        return np.empty(0), np.empty(0)
    span = float(np.ptp(times))
    phases = (times - times.min()) / span
    trend = np.polynomial.legendre.legvander(2 * phases - 1, trend_degree)
    residuals = targets - trend @ np.linalg.lstsq(trend, targets)[0]
    # Up to half the sampling rate, which a sample of the rows still shows in its shortest steps.
    fastest = min(span / (2 * float(np.quantile(steps, 0.25))), _MOST_FREQUENCIES / _OVERSAMPLING)
    cycles = np.arange(slowest, fastest, 1 / _OVERSAMPLING)
    pieces = np.array_split(cycles, 1 + len(cycles) // 256)
    return cycles, np.concatenate([_power(phases, residuals, piece) for piece in pieces])


def _power(phases: Floats, residuals: Floats, cycles: Floats) -> Floats:
    return np.square(np.abs(np.exp(2j * np.pi * np.outer(cycles, phases)) @ residuals)).sum(axis=1)
