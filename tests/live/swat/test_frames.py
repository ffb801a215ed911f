"""DataFrames on their way through swat, compared with pandas."""

import datetime
import decimal
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def assert_same(found, wanted):
    pd.testing.assert_frame_equal(
        pd.DataFrame(found).reset_index(drop=True),
        wanted.reset_index(drop=True),
        check_dtype=False,
        check_exact=True,
    )


@pytest.mark.parametrize(
    "columns",
    [
        {
            "x": [0.1 + 0.2, 5e-324, -1.7976931348623157e308, np.nan],
            "t": ["é☃", " a", 'q"', "a\nb"],
        },
        {"x": [np.nan, 1.0, np.nan], "t": ["", "a", ""]},
        {"only;one": ["a;b", "c;d", "e;f"]},
        {"code": ["007", "NA", "."], "z  z": [1, 2, 3], "a": ["x", "y", "z"]},
        {"a|b|c": ["1|2|3", "4|5|6"], "n": [1, 2]},
        {"id": [2**62 + 1, -5, 0]},
    ],
)
def test_a_frame_comes_back_as_it_went(cas, columns):
    frame = pd.DataFrame(columns)
    assert_same(cas.upload_frame(frame).to_frame(), frame)


def test_booleans_become_numbers(cas):
    table = cas.upload_frame(pd.DataFrame({"flag": [True, False]}))
    assert table["flag"].tolist() == [1, 0]


def test_native_types_reach_python_unless_sas_types_are_asked_for(cas, tmp_path):
    moment = datetime.datetime(2024, 2, 29, 1, 2, 3, 456789)
    values = {
        "id": 2**62 + 1,
        "day": moment.date(),
        "at": moment,
        "clock": moment.time(),
        "price": decimal.Decimal("19.99"),
        "raw": b"\xff\x00",
    }
    pq.write_table(pa.Table.from_pylist([values]), tmp_path / "t.parquet")
    table = cas.upload_file(str(tmp_path / "t.parquet"), importoptions={"filetype": "parquet"})
    assert table.head().iloc[0].to_dict() == values | {"price": 19.99}
    as_sas = table.fetch(sastypes=True).Fetch
    assert [as_sas.colinfo[name].dtype for name in ("id", "day")] == ["int64", "double"]
    assert as_sas["day"][0] == moment.date()


@pytest.fixture
def sales():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "shop": random.choice(["north", "south", "west"], 20_000),
            "price": random.integers(1, 500, 20_000) / 4,
            "row": np.arange(20_000.0),
        }
    )
    frame.loc[::97, "price"] = np.nan
    return frame


def test_the_first_rows_of_filters_and_sorts(cas, sales):
    table = cas.upload_frame(sales)
    assert_same(table.to_frame(), sales)
    for least in (0, 19_990):
        assert_same(table[table.row > least].head(), sales[sales.row > least].head())
    for ascending in (True, False):
        missing = "first" if ascending else "last"
        wanted = sales.sort_values("price", ascending=ascending, kind="stable", na_position=missing)
        assert_same(table.sort_values("price", ascending=ascending).head(300), wanted.head(300))


def test_grouped_statistics(cas, sales):
    ours, theirs = (data.groupby("shop")["price"] for data in (cas.upload_frame(sales), sales))
    for statistic in ("mean", "std", "median", "max", "count", "nunique"):
        wanted = getattr(theirs, statistic)().to_dict()
        assert getattr(ours, statistic)().to_dict() == pytest.approx(wanted, rel=1e-12)


def test_a_table_is_dropped_after_its_lifetime_but_not_its_replacement(cas):
    frame = pd.DataFrame({"x": [1]})
    replaced = cas.upload_frame(frame, casout={"name": "replaced", "lifetime": 2})
    cas.dataStep.runCode("data replaced; x = 2; run;")
    kept = cas.upload_frame(frame, casout={"name": "kept", "lifetime": 2})
    kept.alterTable(lifetime=0)
    mortal = cas.upload_frame(frame, casout={"name": "mortal", "lifetime": 2})
    mortal.table.promote()
    deadline = time.monotonic() + 30
    while mortal.exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert replaced.exists() and kept.exists()


def test_a_table_option_that_caslet_lacks_is_refused_and_not_dropped(swat, cas):
    cas.upload_frame(pd.DataFrame({"x": [1]}), casout="t")
    with pytest.raises(swat.SWATError, match="groupbyfmts"):
        cas.CASTable("t", groupbyfmts=["8."]).summary()


def test_actions_defined_in_casl_become_methods(cas):
    double = {
        "name": "twice",
        "parms": [{"name": "x", "type": "double", "required": True}],
        "definition": "send_response({y=2 * x});",
    }
    cas.defineActionSet(name="mine", actions=[double])
    assert (cas.twice(4).y, cas.mine.twice(x=5).y) == (8, 10)


def test_text_columns_join_with_a_blank(cas):
    table = cas.upload_frame(pd.DataFrame({"given": ["Ada"], "family": ["King"]}))
    assert (table.given + " " + table.family).tolist() == ["Ada King"]


def test_means_of_a_filtered_table_and_dropping_by_object(cas, sales):
    table = cas.upload_frame(sales)
    dear = table[table.price > 100]
    assert dear.mean()["price"] == pytest.approx(sales.price[sales.price > 100].mean())
    cas.dropTable(table=table)
    assert not table.exists()


def test_sorting_by_formatted_values(cas):
    cas.runCode("data days; do day = 0, 31, 91; output; end; format day monname3.; run;")
    rows = cas.fetch("days", format=True, sortBy={"name": "day", "formatted": "formatted"}).Fetch
    assert rows.day.tolist() == ["Apr", "Feb", "Jan"]


def test_a_filter_adds_no_column_to_what_is_made_from_the_table(cas):
    table = cas.upload_frame(pd.DataFrame({"k": [1.0, 2.0, 3.0]}))
    chosen = table[(table["k"] > 1) & (table["k"] < 3)]
    assert chosen.datastep("y = k + 1").to_frame().to_dict("list") == {"k": [2], "y": [3]}
    assert chosen.merge(table, on="k").to_frame().to_dict("list") == {"k": [2]}
