"""Seeded operands that reach the edges of a matrix unit."""

import ml_dtypes
import numpy as np


def bits(array):
    return np.asarray(array).view(f"u{array.dtype.itemsize}")


def edge_rows(rng, dtype, rows, depth, drops=None):
    """Each row has a size of its own, from the subnormals to the largest, and a manner of its own.

    `drops` says how far each column lies below that size, so that two operands' large terms meet.
    """
    info = ml_dtypes.finfo(dtype)
    lowest, highest = info.minexp - info.nmant, info.maxexp - 1
    # The products of the last two reach the ends of the accumulators.
    sizes = [0, 0, lowest, info.minexp, highest, -12, 7, -72, 63]
    size = rng.choice(sizes, (rows, 1)) + rng.integers(-3, 4, (rows, 1))
    drops = rng.integers(0, 14, depth) * (rng.random(depth) < 0.7) if drops is None else drops
    exponents = np.clip(size - drops * rng.integers(0, 2, (rows, 1)), lowest, highest)

    def chance(*choices):
        return rng.random((rows, depth)) < rng.choice(choices, (rows, 1))

    fractions = np.where(chance(0, 0, 1), 0, rng.random((rows, depth)))
    values = np.minimum((1 + fractions) * 2.0**exponents, float(info.max))
    values[chance(0, 0, 0.5, 0.9)] = 0
    values[chance(*[0] * 15, 1 / depth)] = np.inf
    values[chance(*[0] * 31, 1 / depth)] = np.nan
    values[chance(0, 0.5, 0.5, 1)] *= -1
    # A row that repeats its elements cancels against one that repeats them negated.
    repeats = rng.random(rows) < 0.3
    signs = rng.choice([-1, 1], (repeats.sum(), 1))
    values[repeats, 1::2] = signs * values[repeats, : depth - 1 : 2]
    return values.astype(dtype)


def edge_addends(rng, dtype, a, b):
    """For `a @ b.T`: zeros, specials, subnormals, and values near the sum or its negation."""
    info = np.finfo(dtype)
    with np.errstate(all="ignore"):
        sums = a.astype(float) @ b.astype(float).T
        signs = rng.choice([-1.0, 1.0], sums.shape)
        fractions = signs * (1 + rng.random(sums.shape))
        choices = [
            *[0 * signs] * 3,
            *[-sums] * 2,
            *[sums * fractions * 2.0 ** rng.integers(-30, 30, sums.shape)] * 2,
            *[sums * fractions * 2.0 ** rng.integers(-3, 3, sums.shape)] * 2,
            fractions * float(info.tiny) * 2.0 ** rng.integers(-info.nmant, 2, sums.shape),
            signs * rng.choice([*[float(info.max)] * 6, np.inf, np.nan], sums.shape),
        ]
        return np.choose(rng.integers(len(choices), size=sums.shape), choices).astype(dtype)


def ladder_rows(rng, rows, depth, top, tie):
    """Three powers of two: 2^top, one that is `tie` binades lower, and a tiny one of either sign.

    Their products make a tie that the tiny one decides, if the unit keeps it.
    """
    values = np.zeros((rows, depth))
    values[:, 0] = rng.choice([0, 1, 1, 1], rows) * 2.0**top
    values[:, 1] = rng.choice([0, 1], rows) * 2.0 ** (top - tie)
    tiny = rng.choice([-1, 1], rows) * 2.0 ** (top - rng.integers(2, 20, rows))
    # Every algorithm with a longer block adds column 4 together with column 0.
    values[:, min(depth - 1, 4)] = tiny
    return values
