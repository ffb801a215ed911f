"""Larger programs than the program tests give the same tables, row for row, embedded and on three workers.

With a release binary, CASLET_TEST_ROWS=2000000 and CASLET_TEST_TPCH_SCALE=1 give each worker many blocks.
"""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from driving import Runner

from jobs import tpch

ROWS = int(os.environ.get("CASLET_TEST_ROWS", "5000"))
TPCH_SCALE = os.environ.get("CASLET_TEST_TPCH_SCALE", "0.005")
SETUP = f"""
cas test; libname c cas; libname out parquet '.';
proc format; value band low-<30 = 'low' 30-<70 = 'middle' other = 'high'; run;
proc fcmp outlib=work.own.all;
  function half(x); return(x / 2); endsub;
  function quarter(x); return(half(half(x))); endsub;
run;
options cmplib=work.own;
data c.sales;
  length name $ 20;
  do id = 1 to {ROWS};
    shop = mod(id * 7919, 97); day = mod(id * 31, 5); name = cats('a longer name ', mod(id, 13));
    price = ifn(mod(id, 41) = 0, .a, mod(id * 104729, 9973) / 7);
    buyer = ifn(mod(id, 5) < 3, 7, mod(id * 7919, {ROWS // 10})); times = 1 + mod(id, 3);
    output;
  end;
run;
data c.shops; do shop = 0 to 120 by 2; size = shop * 10; output; end; run;
data c.buyers; do buyer = 1 to {ROWS // 8} by 2; level = mod(buyer, 9); output; end; run;
data c.by_buyer(partition=(buyer) orderby=(day)); set c.sales; run;
"""
STEPS = {
    "rows": "data c.t; set c.sales end=last; n = _n_; e = last; before = lag2(price); run;",
    "own_code": "data c.t; set c.sales; b = put(shop, band.); q = quarter(price); where quarter(id) > 9; run;",
    "groups": "data c.t; set c.sales; by shop descending day; if first.shop then s = 0; s + price; f = first.day; run;",
    "merge": "data c.t; merge c.sales(in=a) c.shops(in=b); by shop; both = a and b; run;",
    "interleave": "data c.t; set c.shops c.sales; by shop; l = last.shop; run;",
    "hash": "data c.t; if _n_ = 1 then do; declare hash h(dataset: 'c.shops'); h.definekey('shop'); h.definedata('size'); h.definedone(); end; set c.sales; if h.find() then size = .; run;",
    "thread": "proc ds2 sessref=test; thread th / overwrite=yes; dcl double x; method run(); set sales; x = price * 2; end; endthread; data t / overwrite=yes; dcl thread th one; method run(); set from one; end; enddata; run; quit;",
    "sort": "proc sort data=c.sales out=c.t nodupkey; by name descending shop; run;",
    "transpose": "proc transpose data=c.sales(where=(id < 3000)) out=c.t let; by shop; id day; var price; run;",
    "means": "proc means data=c.sales noprint order=data; class shop name; format shop band.; var price; output out=c.t n= sum= mean= median= maxid(price(id))=top; run;",
    "join": "proc sql; create table c.t as select id, size, put(s.shop, band.) as b from c.sales s left join c.shops p on s.shop = p.shop where quarter(id) > 2; quit;",
    "summary": "proc sql; create table c.t as select name, count(distinct shop) as shops, mean(price) as m from c.sales group by name; quit;",
    "remerge": "proc sql; create table c.t as select id, price - mean(price) as gap from c.sales group by shop; quit;",
    "skewed_groups": "data c.t; set c.sales; by buyer; if first.buyer then n = 0; n + 1; gap = dif(price); run;",
    "skewed_merge": "data c.t; merge c.sales c.buyers(in=known); by buyer; if known or day = 1; run;",
    "large_hash": "data c.t; if _n_ = 1 then do; declare hash h(dataset: 'c.buyers'); h.definekey('buyer'); h.definedata('level'); h.definedone(); end; set c.sales; level = .; if h.find() = 0; run;",
    "thread_groups": "proc ds2 sessref=test; thread th / overwrite=yes; dcl double n; retain n; method run(); set sales; by buyer; if first.buyer then n = 0; n = n + 1; if last.buyer then output; end; endthread; data t / overwrite=yes; dcl thread th one; method run(); set from one; end; enddata; run; quit;",
    "whole_sort": "proc sort data=c.sales out=c.t; by descending buyer price; run;",
    "long_transpose": "proc transpose data=c.sales out=c.t let; by buyer; id day; var price id; run;",
    "frequencies": "proc freq data=c.sales noprint; tables buyer * day / out=c.t; run;",
    "quantiles": "proc means data=c.sales noprint qntldef=4; class day buyer; var price id; freq times; output out=c.t p1= median= qrange= p99= / autoname; run;",
    "weighted_quantiles": "proc means data=c.sales noprint; class day; var price id; weight shop; output out=c.t p5= median= q3= / autoname; run;",
    "rank": "proc rank data=c.sales out=c.t ties=low; by buyer; var price; ranks place; run;",
    "skewed_join": "proc sql; create table c.t as select id, level from c.sales s join c.buyers b on s.buyer = b.buyer where level > 2 order by level, price; quit;",
    "self_join": "proc sql; create table c.t as select a.id, b.price from c.sales a join c.sales b on a.id = b.id + 1; quit;",
    "subquery": "proc sql; create table c.t as select id from c.sales s where price > (select median(price) from c.sales t where t.buyer = s.buyer); quit;",
    "few_outer_rows": "proc sql; create table c.t as select id, (select count(*) from c.sales t where t.buyer = s.id and t.day > 0) as n from c.sales s where id < 200 and not exists (select * from c.sales t where t.name = s.name and t.id = s.id * 14 and t.price > s.price); quit;",
    "union": "proc sql; create table c.t as select buyer, day from c.sales union select buyer, level from c.buyers; quit;",
    "partitioned": "proc sql; create table c.t as select buyer, name, count(distinct shop) as shops, median(price) as m from c.by_buyer where day > 0 group by buyer, name; quit;",
    "partitioned_remerge": "proc sql; create table c.t as select id, size, price - max(price) as gap from c.by_buyer s left join c.shops p on s.shop = p.shop group by buyer, day; quit;",
    "percentile": "proc cas; percentile.percentile / table={name='sales' groupBy='day'} inputs={'price' 'id'} values={0 2.5 50 100} casOut={name='t'}; quit;",
    "histogram": "proc cas; dataPreprocess.histogram / table={name='sales' groupBy={{name='shop' format='band.'}}} inputs={'price'} casOutBinDetails={name='t'}; quit;",
    "impute": "proc cas; dataPreprocess.impute / table='sales' inputs={'price' 'name'} methodInterval='median' copyAllVars=true casOut={name='t'}; quit;",
    "sample": "proc cas; sampling.stratified / table={name='sales' groupBy={'buyer'}} sampPct=10 sampPct2=20 seed=3 output={casOut={name='t'}}; quit;",
    "shuffle": "proc cas; table.shuffle / table='sales' casOut={name='t'}; quit;",
    "change": "proc cas; table.copyTable / table='sales' casOut={name='t'}; table.update / table={name='t' where='day = 1'} set={{var='price' value='price + id'}}; table.deleteRows / table={name='t' where='shop < 9'}; quit;",
}


def both(folder, program):
    """The folders of the embedded run and of the cluster's, and the cluster's log."""
    folders = [folder / "embedded", folder / "cluster"]
    for place, workers in zip(folders, [0, 3], strict=True):
        place.mkdir()
        log = Runner(place)(program, "--workers", workers, codes=[0, 1], timeout=600).log
    return folders, log


def assert_same(folders, name):
    embedded, on_workers = (pq.read_table(folder / f"{name}.parquet") for folder in folders)
    assert on_workers.equals(embedded)
    return embedded.num_rows


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    parts = (
        f"proc delete data=c.t; run; %put case {name}; {code} %put done; data out.{name}; set c.t; run;"
        for name, code in STEPS.items()
    )
    return both(
        tmp_path_factory.mktemp("steps"),
        f"options nosource; {SETUP} data c.t; run; {''.join(parts)}",
    )


@pytest.mark.parametrize("name", STEPS)
def test_a_step_runs_on_all_workers_with_the_same_result(steps, name):
    folders, log = steps
    own = log.partition(f"case {name}\n")[2].partition("\ndone\n")[0]
    assert "on 3 workers" in own
    assert "step ran on 1 worker" not in own
    assert "on the controller" not in own
    assert assert_same(folders, name) > 0


def test_a_condition_that_asks_the_session_gives_the_same_rows(tmp_path):
    asks = "where=(shop = input(symget('shop'), 8.))"
    folders, _ = both(
        tmp_path,
        f"""{SETUP} %let shop = 7;
        proc sort data=c.sales({asks}) out=c.a; by name; run;
        proc sort data=c.sales out=c.b({asks}); by name; run;
        data c.c({asks}); set c.sales; run;
        data out.t; set c.a c.b c.c; run;""",
    )
    assert assert_same(folders, "t") > 0


@pytest.mark.parametrize("by", ["", "by shop; if first.shop then n = 0; n + 1;"])
@pytest.mark.parametrize("set_up", ["set c.none", "stop"])
def test_a_step_that_stops_in_its_set_up_has_no_rows(tmp_path, set_up, by):
    folders, _ = both(
        tmp_path,
        f"""{SETUP} data c.none; set c.shops; where size < 0; run;
        data c.t; if _n_ = 1 then {set_up}; set c.sales; {by} run;
        data out.t; set c.t; run;""",
    )
    assert assert_same(folders, "t") == 0


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", TPCH_SCALE, "-o", folder], check=True)
    loads = (f"data c.{name}; set tpch.{name}; run;" for name in tpch.TABLES)
    selects = (
        f"""proc fedsql sessref=test ansimode; create table q{number} as {tpch.query(number)}; quit;
        data out.q{number}; set c.q{number}; run;"""
        for number in range(1, 23)
    )
    libraries = (
        f"cas test; libname c cas; libname tpch parquet '{folder}'; libname out parquet '.';"
    )
    return both(folder, "\n".join([libraries, *loads, *selects]))


def test_tpch_agrees(queries):
    folders, log = queries
    assert log.count("ran its query on 3 workers") >= 21
    assert sum(assert_same(folders, f"q{number}") > 0 for number in range(1, 23)) >= 18
