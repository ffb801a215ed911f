"""One server without workers, and what its agent refuses."""

import json
from types import SimpleNamespace

import postgres
import pytest
from agents import Agent, source
from driving import Runner, wait_until
from pyarrow import flight
from serving import Server, messages


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guards")
    for name in ["served", "outbox"]:
        (folder / name).mkdir()
    (folder / "served/pets.csv").write_text("name,legs\ncat,4\nhen,2\n")
    (folder / "secret.csv").write_text("word\nhidden\n")
    (folder / "served/link.csv").symlink_to(folder / "secret.csv")
    with postgres.started() as database, Server(folder) as server:
        database.run(
            """CREATE TABLE t AS SELECT n FROM generate_series(1, 5) n; CREATE TABLE marks (n integer);
            CREATE FUNCTION mark() RETURNS boolean AS 'INSERT INTO marks VALUES (1) RETURNING true' LANGUAGE sql"""
        )
        (folder / "agent.toml").write_text(
            f"""[services.shop]\nurl = "{database.url}"
            [services.open]\nurl = "{database.url}"\nwritable = true\nallow_sql = true
            [services.files]\nurl = "served"
            [services.outbox]\nurl = "outbox"\nwritable = true"""
        )
        token = server.user("add", "site", "--agent")
        flags = ["--config", folder / "agent.toml", "--compression", "zstd"]
        with Agent(folder / "agent", server.url, "site", token, *flags) as agent:
            session = server.session()
            for name in ["shop", "open", "files", "outbox", "unknown"]:
                session.call(
                    "addCaslib", name=name, dataSource=source("site", name), activeOnAdd=False
                )
            session.call("runCode", code="data mine; x = 1; run;")
            yield SimpleNamespace(
                folder=folder,
                database=database,
                server=server,
                token=token,
                agent=agent.joined(),
                session=session,
            )


def load(site, caslib, path, method="call", **more):
    output = {"name": "got", "caslib": "casuser", "replace": True}
    return getattr(site.session, method)(
        "loadTable", caslib=caslib, path=path, casOut=output, **more
    )


def test_a_table_and_a_file_are_loaded_and_audited(site):
    load(site, "shop", "t", where="n > 3")
    assert site.session.rows("got") == [[4], [5]]
    load(site, "files", "pets.csv")
    assert site.session.rows("got") == [["cat", 4], ["hen", 2]]
    last = site.agent.audit()[-1]
    assert [last[key] for key in ("user", "service", "action", "object", "rows")] == [
        "admin",
        "files",
        "read",
        "pets.csv",
        2,
    ]
    assert "marks" in str(site.session.call("fileInfo", caslib="shop"))


def test_a_writable_service_takes_saves(site):
    site.session.call("table.save", table="mine", caslib="outbox", name="mine.csv")
    assert (site.folder / "outbox/mine.csv").read_text().split() == ["x", "1"]
    assert "exists" in site.session.refused(
        "table.save", table="mine", caslib="outbox", name="mine.csv"
    )
    site.session.call("deleteSource", caslib="outbox", source="mine.csv")
    assert not list((site.folder / "outbox").iterdir())


def test_an_unknown_service_or_agent_is_refused(site):
    assert "no data service unknown" in load(site, "unknown", "t", "refused")
    assert "no data service" in site.agent.audit()[-1]["refused"]
    site.session.call(
        "addCaslib", name="nobody", dataSource=source("nobody", "shop"), activeOnAdd=False
    )
    assert "agent nobody is not connected" in load(site, "nobody", "t", "refused")


@pytest.mark.parametrize("caslib, name", [("shop", "t"), ("files", "pets.csv")])
def test_a_read_only_service_is_not_written(site, caslib, name):
    assert "read-only" in site.session.refused(
        "save", table="mine", caslib=caslib, name=name, replace=True
    )
    assert "read-only" in site.session.refused("deleteSource", caslib=caslib, source=name)


def test_a_path_outside_the_folder_is_refused(site):
    for path in ["../secret.csv", str(site.folder / "secret.csv"), "link.csv"]:
        assert "hidden" not in load(site, "files", path, "refused")
    site.session.refused("save", table="mine", caslib="outbox", name="../new.csv")
    site.session.refused("fileInfo", caslib="files", path="../secret.csv")
    assert not (site.folder / "new.csv").exists()


@pytest.mark.parametrize("caslib", ["shop", "open"])
@pytest.mark.parametrize(
    "expression", ["mark()", "n > 0); INSERT INTO marks VALUES (1); --", "n > 0; DROP TABLE t"]
)
def test_a_slice_expression_cannot_write(site, caslib, expression):
    load(site, caslib, "t", "refused", dataSourceOptions={"sliceExpressions": [expression]})
    assert site.database.run("SELECT (SELECT count(*) FROM marks), (SELECT count(*) FROM t)") == [
        (0, 5)
    ]


@pytest.mark.parametrize(
    "options", [{"port": 1}, {"dbconinit": "SELECT mark()"}, {"dbmsWhere": "n > 1"}]
)
def test_the_server_cannot_redefine_a_service(site, options):
    assert (
        "agent" in (log := load(site, "shop", "t", "refused", dataSourceOptions=options))
        or "no SQL" in log
    )


def test_a_user_without_a_password_does_not_get_the_agents(site):
    load(site, "shop", "t", "refused", dataSourceOptions={"username": "other"})
    everything = messages(
        load(site, "shop", "t", "attempt", dataSourceOptions={"traceFile": "t.log"})
    )
    everything += (
        site.server.data / "files/CASUSER/t.log"
    ).read_text() + site.server.log.read_text()
    assert "SELECT" in everything and postgres.PASSWORD not in everything


def run(site, program):
    options = flight.FlightCallOptions(
        headers=[(b"authorization", f"Bearer {site.server.token}".encode())]
    )
    with flight.FlightClient(f"grpc://127.0.0.1:{site.server.port}") as client:
        ask = json.dumps({"session": site.session.id, "code": program}).encode()
        (result,) = client.do_action(("run", ask), options)
    return [entry["text"] for entry in json.loads(result.body.to_pybytes())["log"]]


@pytest.mark.parametrize("option", ["username", "user", "uid"])
def test_a_connection_as_another_user_needs_that_users_password(site, option):
    connect = f"connect to clouddex(dataAgentName='site' conopts='dsn=open' {option}='other')"
    assert "must give its password too" in str(run(site, f"proc sql; {connect}; quit;"))
    assert site.agent.audit()[-1]["login"] == "other"


def test_pass_through_is_off_unless_allowed(site):
    def reply(service):
        program = f"""proc sql; connect to clouddex(dataAgentName='site' conopts='dsn={service}');
            execute(CREATE TEMP TABLE few AS SELECT n FROM t WHERE n < 3) by clouddex;
            select sum(n) into :total trimmed from connection to clouddex(SELECT * FROM few); quit;
            %put total=&total;
            libname far clouddex dataAgentName='site' conopts='dsn={service}';
            proc sql; select count(*) into :rows trimmed from far.t where n > 1; quit; %put rows=&rows;"""
        return run(site, program)

    assert {"The data service shop takes no SQL pass-through.", "rows=4"} <= set(reply("shop"))
    assert {"total=3", "rows=4"} <= set(reply("open"))
    assert any(
        entry["action"] == "query" and entry["user"] == "admin" for entry in site.agent.audit()
    )


def test_a_user_needs_leave_to_name_an_agent(site):
    bob = site.server.session(site.server.add_user("bob"))
    assert "may not connect to agent:site" in bob.refused(
        "addCaslib", name="x", dataSource=source("site", "shop")
    )


def test_an_agents_token_is_no_login_and_no_other_is_an_agents(site, tmp_path):
    assert site.server.request("PUT", "/cas/sessions", token=site.token)[0] == 401
    for name, token in [("site", "wrong"), ("site", site.server.token), ("other", site.token)]:
        flags = ["--join", site.server.url, "--name", name, "--dsn", "here=."]
        ran = Runner(tmp_path).command("agent", *flags, env={"CASLET_TOKEN": token}, codes=(2,))
        assert "token is not one of the agent" in ran.log


def test_an_agent_joins_a_restarted_server_until_its_token_is_withdrawn(tmp_path):
    with Server(tmp_path) as server:
        token = server.user("add", "site", "--agent")
        with Agent(
            tmp_path / "agent", server.url, "site", token, "--dsn", f"here={tmp_path}/agent"
        ) as agent:
            agent.joined()
            server.kill()
            server.start(server.port)
            wait_until(lambda: agent.joins() == 2, "the agent to join again")
            session = server.session()
            session.call("addCaslib", name="here", dataSource=source("site", "here"))
            session.call("fileInfo")
            server.user("revoke", "site")
            assert agent.process.wait(30) == 2 and "withdrawn" in agent.log.read_text()
            assert "not connected" in session.refused("fileInfo")


def test_only_a_writable_service_fills_a_histogram(site):
    order = {"path": "t", "splits": [2]}
    assert "read-only" in site.session.refused("table.fillHistogram", caslib="shop", **order)
    site.session.call("table.fillHistogram", caslib="open", **order)
    load(site, "shop", "t", dataSourceOptions={"numReadNodes": 2})
    assert site.session.rows("got") == [[1], [2], [3], [4], [5]]
    assert site.database.run("SELECT split FROM cdemeta") == [(2,)]


def test_a_libref_replaces_a_database_s_table_only_when_told(site):
    site.database.run("CREATE TABLE kept (n integer PRIMARY KEY); INSERT INTO kept VALUES (1)")
    libref = "libname far clouddex dataAgentName='site' conopts='dsn=open'"
    for change in ["data far.kept; n = 2; run;", "proc sql; update far.kept set n = 2; quit;"]:
        run(site, f"{libref}; {change}")
    run(site, f"{libref} access=readonly; data far.kept(replace=yes); n = 2; run;")
    assert site.database.run("SELECT n FROM kept") == [(1,)]
    run(site, f"{libref}; data far.kept(replace=yes); set far.kept; n = n + 2; run;")
    assert site.database.run("SELECT n FROM kept") == [(3,)]
