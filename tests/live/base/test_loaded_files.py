"""A loaded native file that is cut or overwritten in place spoils no rows, and ends no process."""

import pytest
from driving import Runner

LOAD = """
options nosource; cas s; caslib f path='.'; libname c cas caslib=f;
data c.made; do x = 1 to 200000; s = repeat('ab', mod(x, 20)); output; end; run;
proc casutil; save casdata='made' casout='t.sashdat'; load casdata='t.sashdat' casout='t'; quit;
"""
SUM = "data _null_; set c.t end=last; n + x; m + length(s); if last then put n= m=; run;"
RIGHT = "n=20000100000 m=4200000"
SPOIL = "data _null_; file 't.sashdat' recfm=n; do i = 1 to {}; put 'spoiled!'; end; run;"


@pytest.mark.parametrize(("words", "message"), [(1, "cut off"), (2_000_000, "load it again")])
def test_rows_not_yet_read_are_an_error(sas: Runner, words: int, message: str) -> None:
    assert message in sas(LOAD + SPOIL.format(words) + SUM, codes=(2,)).log


def test_rows_that_were_read_stay(sas: Runner) -> None:
    assert sas(LOAD + SUM + SPOIL.format(1) + SUM).log.count(RIGHT) == 2
