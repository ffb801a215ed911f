"""Each crate knows only what the code map of ARCHITECTURE.md allows."""

import re
import tomllib
from collections.abc import Iterator

import pytest
from driving import ROOT

ARCHITECTURE = (ROOT / "ARCHITECTURE.md").read_text()
UNKNOWN = dict(re.findall(r"^\| `(\w+)` \|[^|]*\| ?([^|]*?) \|$", ARCHITECTURE, re.MULTILINE))
CRATES = list(UNKNOWN)

# How code would show that it knows each thing of the last column.
SIGNS = {
    "Arrow": r"\barrow(_\w+)?::",
    "DataFusion": r"\bdatafusion\w*::",
    "SAS syntax": r"\bcaslet_(syntax|compiler)\b",
    "wire protocols": r"\b(axum|tonic|arrow_flight|hyper\w*)::",
    "the log's layout": r'"(NOTE|WARNING|ERROR):',
    "procedures": r'"[^"\n]*\bPROC [A-Z]',
    "the engine": r"\bcaslet_engine\b",
    "table files": r"\bcaslet_sources\b|\b(parquet|calamine|sas7bdat|xport)::",
    "threads of its own": r"\bthread::(spawn|scope|Builder)|ThreadPoolBuilder|\btokio::",
    "files": r"\bfs::|\bFile::(open|create)",
}

SOLE_USERS = {
    "datafusion": {"sql", "cluster"},
    "datafusion-distributed": {"cluster"},
    "cranelift-codegen": {"compiler"},
}


def dependencies(crate: str) -> set[str]:
    manifest = tomllib.loads((ROOT / "crates" / crate / "Cargo.toml").read_text())
    tables = [manifest, *manifest.get("target", {}).values()]
    return {name for table in tables for name in table.get("dependencies", {})}


def sources(crate: str) -> Iterator[tuple[str, str]]:
    """Each file's name, and its code without comments and tests."""
    for path in sorted((ROOT / "crates" / crate / "src").rglob("*.rs")):
        name = path.relative_to(ROOT)
        if not {"tests", "tests.rs"} & set(name.parts):
            code = path.read_text().split("#[cfg(test)]\nmod tests {")[0]
            yield str(name), re.sub(r"(?m)^\s*//.*", "", code)


def test_the_map_has_every_crate() -> None:
    assert sorted(CRATES) == sorted(path.parent.name for path in ROOT.glob("crates/*/Cargo.toml"))


@pytest.mark.parametrize("crate", CRATES)
def test_a_crate_uses_only_those_below_it(crate: str) -> None:
    used = dependencies(crate)
    own = {name.removeprefix("caslet-") for name in used if name.startswith("caslet-")}
    assert own <= set(CRATES[CRATES.index(crate) + 1 :])
    assert [name for name in used if crate not in SOLE_USERS.get(name, {crate})] == []


@pytest.mark.parametrize("crate", [crate for crate in CRATES if UNKNOWN[crate]])
def test_a_crate_shows_no_sign_of_what_it_must_not_know(crate: str) -> None:
    found = [
        f"{name} knows {thing}: {sign[0]}"
        for name, code in sources(crate)
        for thing in UNKNOWN[crate].split(", ")
        if (sign := re.search(SIGNS[thing], code))
    ]
    assert found == []


@pytest.mark.parametrize("thing", SIGNS)
def test_each_sign_is_seen_where_it_is_allowed(thing: str) -> None:
    assert any(re.search(SIGNS[thing], code) for crate in CRATES for _, code in sources(crate))


# The fuzz targets' dependencies serve the files that they include from other crates.
@pytest.mark.parametrize("crate", [crate for crate in CRATES if crate != "fuzzing"])
def test_every_dependency_is_used(crate: str) -> None:
    named = set(re.findall(r"\b(\w+)::", "".join(code for _, code in sources(crate))))
    in_code = {"md-5": "md5"}
    wanted = {in_code.get(name, name.replace("-", "_")) for name in dependencies(crate)}
    assert wanted - named == set()


def test_the_paths_that_it_names_exist() -> None:
    """`engine/step` stands for crates/engine/src/step, and `session/tests` for crates/session/tests."""
    absent = []
    for path in re.findall(r"`(\w+/[\w/.]*)`", ARCHITECTURE):
        crate, _, rest = path.partition("/")
        places = [ROOT / path, ROOT / "crates" / path, ROOT / "crates" / crate / "src" / rest]
        if not any(place.exists() for place in places):
            absent.append(path)
    assert absent == []
