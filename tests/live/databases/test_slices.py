"""Every method of slicing gives every row exactly once."""

import random
import re
import threading
from collections import Counter
from contextlib import closing

import pytest
from routes import ALL, MARIADB, MYSQL, NATIVE, SERVERS, flat, load, result

KEYS = {
    "small": ("SMALLINT", [-32768, 32767, -1, 0, 1, None]),
    "wide": ("BIGINT", [-(2**63), 2**63 - 1, 2**53 + 1, -7, 0, None]),
    "money": ("DECIMAL(12,2)", ["-0.01", "0.01", "9999999999.99", "-9999999999.99", "2.50", None]),
    "reals": ("DOUBLE PRECISION", ["1.7e308", "-1.7e308", "5e-324", "0.1", "-0.0", "1e-300", None]),
    "narrow": ("FLOAT4", ["0.1", "0.2", "0.3", "16777217", "-0.1", None]),
}
NOT_FINITE = {
    "postgres": {
        "money": ["'NaN'"],
        "reals": ["'NaN'", "'Infinity'", "'-Infinity'"],
        "narrow": ["'NaN'"],
    },
    "sqlite": {"reals": ["9e999", "-9e999"]},
    "mysql": {},
}
HISTOGRAM = """CREATE TABLE cdemeta (catalog_name VARCHAR(256), schema_name VARCHAR(256), table_name VARCHAR(256),
    column_name VARCHAR(256), histogram_entry INTEGER, histogram_bounds VARCHAR(256), split INTEGER)"""
SCHEMAS = {"postgres": "public", "mysql": "shop", "sqlite": "main"}


def make_hostile(route, seed, rows):
    """The table t, with a row number and a key of each kind."""
    chance = random.Random(seed)
    columns = ", ".join(f"{name} {kind}" for name, (kind, _) in KEYS.items())
    route.run(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {columns})")

    def key(name):
        if chance.random() < 0.5:
            return chance.randint(-50, 50)
        return chance.choice(KEYS[name][1] + NOT_FINITE[route.dialect].get(name, []))

    route.insert("t", [(row, *map(key, KEYS)) for row in range(rows)])


def slicings(route, seed, counts):
    """Options for each method and count, on keys picked at random."""
    chance, found, bounds = random.Random(seed), [], []
    for count in counts:
        nodes, (first, second, third, fourth) = f"numReadNodes={count}", chance.sample([*KEYS], 4)
        cuts = sorted(chance.randint(-50, 50) for _ in range(count - 1))
        owner = ("''", f"'{SCHEMAS[route.dialect]}'", "'T'", f"'{fourth}'")
        bounds += [(*owner, entry, f"'{cut}'", count) for entry, cut in enumerate(cuts)]
        remainders = ", ".join(f'"abs(coalesce(small, 0) % {count}) = {k}"' for k in range(count))
        found += [
            f'{nodes} sliceColumn="{chance.choice(["small", "wide"])}"',
            f'{nodes} sliceColumn="{first}"',
            f'{nodes} useMinMaxToSplit=true splitColumn="{second}"',
            f'{nodes} splitColumn="{third}" splitRange={chance.choice([0.1, 7, 1e300])}',
            f"{nodes} useMetaTable=true",
            f"{nodes} sliceExpressions=({remainders})",
        ]
    route.run(HISTOGRAM)
    route.insert("cdemeta", bounds)
    return ['sliceSize="16k"', "numReadNodes=0", *found]


def program_of(route, all_options):
    loads = (load("t", options, f"r{place}") for place, options in enumerate(all_options))
    return route.start('traceFile="trace.log"') + "".join(loads)


@pytest.mark.parametrize("route", [*ALL, MYSQL, "postgres-standard"], indirect=True)
def test_hostile_keys_arrive_once(route, sas, tmp_path):
    make_hostile(route, seed=11, rows=600)
    counts = range(1, 10) if route.srctype in NATIVE else [2, 5, 9]
    all_options = slicings(route, 12, counts)
    ran = sas(program_of(route, all_options), "--threads", "3", codes=(0, 1))
    for place, options in enumerate(all_options):
        assert sorted(result(tmp_path, f"r{place}")["id"]) == list(range(600)), options
    assert flat(ran.log).count("t is read in 9 slices") >= 4
    sharing = "not in one snapshot" if "dialect=" in route.options else "all in one snapshot"
    assert flat(ran.log).count(sharing) == flat(ran.log).count("t is read in ")


@pytest.mark.parametrize("route", [*SERVERS, "sqlite", "sqlite-wal"], indirect=True)
def test_rows_that_move_between_slices_arrive_once(route, sas, tmp_path):
    """Each transaction moves every row to another slice, so slices of two times cannot add up."""
    make_hostile(route, seed=21, rows=1500)
    route.run("ALTER TABLE t ADD version INTEGER DEFAULT 0")
    all_options = slicings(route, 22, [2, 3, 9] if route.srctype in NATIVE else [4])
    is_done, changes = threading.Event(), ", ".join(f"{k} = (id + version) % 97 - 48" for k in KEYS)

    def update():
        with closing(route.server.connect()) as connection:
            while not is_done.wait(0.02):
                connection.cursor().execute(f"UPDATE t SET {changes}, version = version + 1")

    updater = threading.Thread(target=update)
    updater.start()
    try:
        sas(program_of(route, all_options), "--threads", "2", codes=(0, 1))
    finally:
        is_done.set()
        updater.join()
    versions = set()
    for place, options in enumerate(all_options):
        table = result(tmp_path, f"r{place}")
        assert sorted(table["id"]) == list(range(1500)), options
        assert len(set(table["version"])) == 1, options
        versions.add(table["version"][0])
    assert len(versions) > 2, "the table did not change during the loads"


@pytest.fixture
def film(route):
    route.run(
        f"""CREATE TABLE film (film_id INTEGER, title VARCHAR(20), length SMALLINT);
        INSERT INTO film SELECT n, 'Film', 46 + n * 7 % 140 FROM {route.numbers(1000)}"""
    )
    return route


def traced(folder):
    lines = (folder / "trace.log").read_text().splitlines()
    return sorted(
        re.sub(r".* WHERE \((.*)\)`", r"\1", line)
        for line in lines
        if re.search(r"slice \d+: Sql=`SELECT .film_id", line)
    )


def test_the_film_examples_run_as_written(film, sas, shared, tmp_path):
    article = (shared / "background/multi-node-slices.txt").read_text()
    examples = re.findall(r"^proc casutil.*?^quit ;", article, re.DOTALL | re.MULTILINE)
    film.run(
        "ALTER TABLE film ADD fulltext tsvector; UPDATE film SET fulltext = to_tsvector(title)"
    )

    def remainders(column):
        others = [f'ABS(MOD("{column}", 4)) = {k}' for k in (1, 2, 3)]
        return [f'ABS(MOD("{column}", 4)) = 0 OR "{column}" IS NULL', *others]

    slices = [remainders("film_id"), remainders("length"), ["length < 100", "length >= 100"]]
    for example, expected in zip(examples, slices, strict=True):
        sas(
            f"""cas s; caslib caspg datasource=(srctype="postgres" {film.options} traceFile="trace.log" traceFlags="SQL");
            {example}
            libname mem cas caslib=caspg; libname out parquet "."; data out.result; set mem.PG_film; run;"""
        )
        assert traced(tmp_path) == expected
        assert sorted(result(tmp_path)["film_id"]) == list(range(1, 1001))
        (tmp_path / "trace.log").unlink()


@pytest.mark.parametrize(
    ("options", "low", "high"),
    [
        ('splitColumn="LENGTH" splitRange=20000', 25000, 45000),
        ('splitColumn="length"', 26666, 48332),
    ],
)
def test_ranges_have_the_documented_bounds(route, sas, tmp_path, options, low, high):
    route.run("CREATE TABLE film (film_id INTEGER, length DOUBLE PRECISION)")
    route.insert("film", list(enumerate([5000, low, high, 70000, None])))
    sas(
        route.start('traceFile="trace.log"')
        + load("film", f"numReadNodes=3 useMinMaxToSplit=true {options}")
    )
    assert traced(tmp_path) == [
        f'"length" < {low} OR "length" IS NULL',
        f'"length" >= {low} AND "length" < {high}',
        f'"length" >= {high}',
    ]
    assert result(tmp_path)["film_id"] == [0, 4, 1, 2, 3]


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_expressions_that_miss_or_repeat_rows_make_no_table(film, sas):
    film.run(
        "UPDATE film SET length = NULL WHERE film_id <= 3; UPDATE film SET length = 100 WHERE film_id IN (4, 5)"
    )
    program = load("film", 'numReadNodes=2 sliceExpressions=("length <= 100", "length >= 100")')
    log = flat(sas(film.start() + program, codes=(2,)).log)
    assert "miss 3 and repeat 2 of the 1000 rows of film" in log
    assert "MEM.FILM.DATA does not exist" in log


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            'numReadNodes=3 sliceExpressions=("true", "false")',
            "has 2 expressions, but numReadNodes is 3",
        ),
        ('sliceExpressions=("true; DROP TABLE film", "false")', "is refused"),
        ('sliceExpressions=("nextval(\'counter\') > 0", "false")', "read-only transaction"),
        ('sliceExpressions=("random() < 0.5", "random() >= 0.5")', "and repeat"),
        ('sliceColumn="lenght"', "has no column lenght. Did you mean length?"),
        ("numReadNodes=2 useMetaTable=true", "The histogram table cdemeta was not found"),
        ("numReadNodes=2 splitRange=-1", "splitRange must be a number above 0"),
        ("numReadNode=2", "Did you mean numReadNodes?"),
        ('server="localhost"', "One load or save cannot change it"),
    ],
)
def test_bad_options_are_refused(film, sas, options, message):
    film.run("CREATE SEQUENCE counter")
    log = flat(sas(film.start() + load("film", options), codes=(2,)).log)
    assert re.search(".*".join(map(re.escape, message.split(". "))), log)
    assert film.run("SELECT COUNT(*) FROM film") == [(1000,)]


def test_the_log_gives_slices_and_skew_and_why_a_load_is_serial(route, sas):
    route.run(
        f"""CREATE TABLE even AS SELECT 4 * n AS n FROM {route.numbers(20000)};
        CREATE TABLE words AS SELECT 'a'::text AS word"""
    )
    log = flat(
        sas(
            route.start() + load("even", "numReadNodes=2") + load("words", "numReadNodes=2"),
            codes=(1,),
        ).log
    )
    assert re.search(r"Slice 1 of 2 of even gave 20000 rows in \d+\.\d\d seconds", log)
    assert "WARNING: The slices of even are skewed: slice 1 of 2 has 100% of the rows" in log
    assert "words is read serially, since it has no numeric column" in log


@pytest.mark.parametrize("key", ["n", "n * n * 1000003 - 4000000000"])
@pytest.mark.parametrize("route", [*NATIVE, "postgres-odbc"], indirect=True)
def test_a_large_table_is_read_in_parallel_in_serial_order(route, sas, tmp_path, key):
    kind = "INTEGER" if route.dialect == "sqlite" else "BIGINT"
    route.run(
        f"""CREATE TABLE t (id {kind} PRIMARY KEY, k INTEGER); CREATE INDEX by_k ON t (k);
        INSERT INTO t SELECT {key}, n * 7919 % 1000 FROM (SELECT n + 0 * 10000000000 AS n FROM {route.numbers(9000)}) wide;
        UPDATE t SET k = k + 1 WHERE k % 5 = 0"""
    )
    if route.dialect != "sqlite":
        route.run("ANALYZE TABLE t" if route.dialect == "mysql" else "VACUUM ANALYZE t")
    steps = "data out.few; set lib.t(slicesize='32k' keep=k where=(k > 990)); run;"
    log = flat(
        sas(
            route.start()
            + load("t", 'sliceSize="32k"')
            + load("t", "numReadNodes=1", "serial")
            + steps
        ).log
    )
    assert re.search(
        r"t is read in \d+ slices by (page ranges|ranges of `id`|ranges of _rowid_), all in one snapshot",
        log,
    )
    serial = result(tmp_path, "serial")
    assert result(tmp_path) == serial
    assert len(serial["id"]) == 9000
    assert result(tmp_path, "few")["k"] == [k for k in serial["k"] if k > 990]


@pytest.mark.parametrize("route", [*NATIVE, "postgres-adbc"], indirect=True)
def test_the_action_fills_a_histogram_that_evens_out_slices(route, sas):
    route.run(
        f"CREATE TABLE t AS SELECT CASE WHEN n % 10 = 0 THEN 4 ELSE n * n END AS price FROM {route.numbers(8000)}"
    )
    if route.dialect == "postgres":
        route.run("ANALYZE t")
    fill = 'proc cas; table.fillHistogram / caslib="db" path="t" splits={3, 4}; quit;'
    log = flat(sas(route.start() + fill + fill + load("t", "numReadNodes=4 useMetaTable=true")).log)
    assert ("from the database's statistics" in log) == (route.dialect == "postgres")
    assert Counter(route.run("SELECT split FROM cdemeta")) == {(3,): 2, (4,): 3}
    sizes = [int(rows) for rows in re.findall(r"Slice \d of 4 of t gave (\d+) rows", log)]
    assert len(sizes) == 4
    assert all(1850 < size < 2150 for size in sizes), sizes


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (["100", "20"], "do not ascend"),
        (["20"], "must be 2 of one column"),
        (["20", "1 OR 1=1"], "is no value of length"),
    ],
)
def test_a_faulty_histogram_is_refused(film, sas, bounds, message):
    film.run(HISTOGRAM)
    film.insert(
        "cdemeta",
        [
            ("''", "'public'", "'film'", "'length'", entry, f"'{bound}'", 3)
            for entry, bound in enumerate(bounds)
        ],
    )
    assert message in flat(
        sas(film.start() + load("film", 'numReadNodes=3 metaTable="CDEMETA"'), codes=(2,)).log
    )


@pytest.mark.parametrize("route", MARIADB, indirect=True)
def test_without_the_right_to_lock_slices_share_one_connection(film, sas, tmp_path):
    film.run("GRANT SELECT ON shop.* TO guest@'127.0.0.1' IDENTIFIED BY 'Only-reads'")
    log = flat(
        sas(
            film.start() + load("film", 'numReadNodes=3 username="guest" password="Only-reads"')
        ).log
    )
    assert "one after another, so as to be in one snapshot" in log
    assert sorted(result(tmp_path)["film_id"]) == list(range(1, 1001))


def test_partitions_are_read_in_parallel_in_serial_order(route, sas, tmp_path):
    route.run(
        f"""CREATE TABLE t (id INTEGER, k INTEGER) PARTITION BY RANGE (k);
        CREATE TABLE high PARTITION OF t FOR VALUES FROM (50) TO (100) PARTITION BY HASH (id);
        CREATE TABLE odd PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE even PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE empty PARTITION OF t FOR VALUES FROM (100) TO (200);
        CREATE TABLE low (k INTEGER, id INTEGER); ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (50);
        INSERT INTO t SELECT n, n % 100 FROM {route.numbers(9000)}"""
    )
    log = sas(route.start() + load("t", 'sliceSize="64k"')).log
    assert "slices by page ranges, all in one snapshot" in flat(log)
    table = result(tmp_path)
    assert list(zip(table["id"], table["k"], strict=True)) == route.run("SELECT * FROM t")


@pytest.mark.parametrize("route", ["mysql"], indirect=True)
def test_a_table_without_snapshots_is_read_serially(film, sas):
    film.run("ALTER TABLE film ENGINE = MyISAM")
    log = flat(sas(film.start() + load("film", "numReadNodes=3")).log)
    assert "film is read serially, since the storage engine MyISAM has no snapshots" in log
