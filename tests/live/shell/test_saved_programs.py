"""Programs as editors save them, run directly, through %INCLUDE and from an autocall folder."""

import pytest

MACRO = """%macro job(word=café);
    %let count = 2;
    %if &count > 1 %then %do;
        data b; set a; where city = 'Zürich'; note = "&word"; run;
    %end;
%mend job;
"""
STEPS = """data a; input city $ n; datalines;
Zürich 1
Bern 2
;
"""
PRINT = "options nodate;\nproc print data=b noobs;\nrun;\n"


def code_only(change):
    """Leaves data lines alone, in which a tab or a non-breaking space is data."""
    return lambda text: "".join(
        line if line[0] in "ZB" else change(line) for line in text.splitlines(keepends=True)
    ).encode()


SAVED = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": code_only(lambda line: line.replace(" ", "\t")),
    "non-breaking": code_only(lambda line: line.replace(" ", "\xa0")),
    "no last line end": lambda text: text.rstrip().encode(),
    "no last run": lambda text: text.removesuffix("run;\n").encode(),
    "ctrl-z": lambda text: text.encode() + b"\x1a",
    "latin-1 comment": lambda text: b"/* \xa9 M\xfcller */\n%* caf\xe9;\n" + text.encode(),
}
ROUTES = ["direct", "include", "autocall"]


@pytest.fixture
def run(sas, tmp_path):
    def run(route, saved, *flags, options="", codes=(0,)):
        text, main = {
            "direct": (MACRO + STEPS + "%job()\n" + PRINT, None),
            "include": (MACRO + STEPS + "%job()\n" + PRINT, f"%include 'job.sas' {options};"),
            "autocall": (STEPS + MACRO, "%job()\n" + PRINT),
        }[route]
        (tmp_path / "job.sas").write_bytes(saved(text))
        (tmp_path / "main.sas").write_text(main or "")
        program = "main.sas" if main else "job.sas"
        return sas.command("run", program, "--autocall", ".", *flags, codes=codes)

    return run


def is_right(ran):
    return " ".join(ran.listing.split()).endswith("city n note Zürich 1 café")


def windows(text):
    return text.encode("cp1252")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("how", SAVED)
def test_the_same_result(run, route, how):
    assert is_right(run(route, SAVED[how]))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("name", "codec"), [("wlatin1", "cp1252"), ("utf-16le", "utf-16-le")])
def test_another_encoding_is_named_and_then_taken(run, route, name, codec):
    ran = run(route, lambda text: text.encode(codec), codes=[2])
    log = " ".join(ran.log.split())
    assert "job.sas is not UTF-8" in log and f"--encoding {name}" in log and not ran.listing
    if route == "direct" or name == "wlatin1":
        assert is_right(run(route, lambda text: text.encode(codec), "--encoding", name))


def test_include_names_its_own_encoding(run, sas):
    assert is_right(run("include", windows, options="/ encoding='wlatin1'"))
    assert is_right(sas("filename f 'job.sas' encoding=wlatin1; %include f;"))


def test_code_that_a_program_writes_is_not_decoded_again(sas, tmp_path):
    program = """filename f temp; data _null_; file 'made.sas'; put '%put café;';
        file f; put '%put half ' 'C3'x ';'; run; %include 'made.sas' f;"""
    (tmp_path / "job.sas").write_bytes(windows(program))
    log = sas.command("run", "job.sas", "--encoding", "wlatin1").log
    assert "\ncafé\n" in log and "\nhalf" in log


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[caslibs.A]\npath\xa0= '.'\n", "non-breaking space"), ("```toml\n```\n", "Markdown fence")],
)
def test_a_pasted_configuration_is_refused_by_its_cause(sas, tmp_path, text, cause):
    (tmp_path / "caslet.toml").write_text(text)
    assert cause in sas("title;", "--config", "caslet.toml", codes=[2]).log


@pytest.mark.parametrize(("text", "cause"), [("[NaN]", "NaN"), ("// note\n[1]", "// note")])
def test_text_that_is_not_json_is_quoted(sas, tmp_path, text, cause):
    (tmp_path / "t.json").write_text(text)
    assert f'at "{cause}' in " ".join(sas("libname j json 't.json';", codes=[2]).log.split())
