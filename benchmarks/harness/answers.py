"""Compares answers as SAS values, since the tools differ in their types."""

import polars as pl
from polars.testing import assert_frame_equal

DAYS_1960_TO_1970 = 3653
LARGEST_EXACT_INTEGER = 2**53


def as_sas_values(column: pl.Series) -> pl.Series:
    """Text with blanks for nulls, or floats with dates counted from 1960."""
    if column.dtype == pl.Date:
        return column.cast(pl.Int32).cast(pl.Float64) + DAYS_1960_TO_1970
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us") / 1e6 + DAYS_1960_TO_1970 * 86_400
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= LARGEST_EXACT_INTEGER).any():
        column = column.cast(pl.String)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).fill_nan(None)
    return column.cast(pl.String).fill_null("").str.strip_chars_end(" ")


def normalized(frame: pl.DataFrame, ordered: bool) -> pl.DataFrame:
    result = pl.DataFrame([as_sas_values(column).rename(column.name.lower()) for column in frame])
    if ordered:
        return result
    # Sums may differ in their last digits, so the exact columns decide the order first.
    inexact = [c.name for c in result if c.dtype == pl.Float64 and (c != c.round()).any()]
    exact = sorted(set(result.columns) - set(inexact))
    digest = [pl.struct(exact).hash()] if exact else []
    return result.sort(*digest, *sorted(inexact))


def difference(
    ours: pl.DataFrame, theirs: pl.DataFrame, ordered: bool, tolerance: float
) -> str | None:
    """Why two answers differ, or None. Every cell is compared."""
    try:
        assert_frame_equal(
            normalized(ours, ordered),
            normalized(theirs, ordered),
            check_column_order=False,
            rel_tol=tolerance,
            abs_tol=1e-7,
        )
    except AssertionError as error:
        return str(error)
    return None
