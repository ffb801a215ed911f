"""A `caslet serve` with worker processes that a test can kill, stop and cut off."""

import os
import signal
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from driving import BINARY, wait_until
from serving import Server, messages

NOTHING = {"Dealt": 0, "Copied": 0, "Shuffled": 0, "Fetched": 0}
PATIENCE = 4
"""The seconds after which a silent worker is taken for lost."""
ROWS = 24_000
EVENTS = pa.table(
    {
        "id": [float(row) for row in range(ROWS)],
        "shop": [float(row * 7919 % 101) for row in range(ROWS)],
        "note": [f"the event with number {row}" for row in range(ROWS)],
    }
)


class Cluster:
    """The caslibs `local` (path) and `shared` (dnfs) are both its folder `files`."""

    def __init__(self, folder, workers=3, network=None, patience=PATIENCE):
        self.folder, self.network, self.workers = folder, network, []
        self.files = folder / "files"
        self.files.mkdir()
        pq.write_table(EVENTS, self.files / "events.parquet", row_group_size=ROWS // 12)
        (folder / "config.toml").write_text(
            '[caslibs.local]\npath = "files"\nsubdirectories = true\n'
            '[caslibs.shared]\nsrctype = "dnfs"\npath = "files"\nsubdirectories = true\n'
        )
        flags, env, tls = (
            ["--config", "config.toml"],
            {"CASLET_WORKER_TIMEOUT": str(patience)},
            None,
        )
        if network:
            certificate, key = network.certificate("controller", folder)
            flags += ["--host", "0.0.0.0", "--tls-cert", certificate, "--tls-key", key]
            env["SSL_CERT_FILE"] = str(certificate)
            tls = ssl.create_default_context(cafile=certificate)
        self.server = Server(folder, *flags, env=env, tls=tls)
        self.url = self.server.url
        if network:
            self.url = f"https://{network.address('controller')}:{self.server.port}"
        try:
            self.session = self.server.session()
            for _ in range(workers):
                self.start_worker()
            self.wait_for_workers(workers)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self.server.kill()

    def start_worker(self, wrapper=(), env=None):
        host = f"worker{len(self.workers)}"
        command = [*wrapper, BINARY, "worker", "--join", self.url, "--threads", "1"]
        with (
            self.network.inside(host) if self.network else nullcontext(),
            (self.folder / f"{host}.log").open("w") as log,
        ):
            environment = self.server.env | (env or {})
            self.workers.append(subprocess.Popen(command, env=environment, stderr=log))
        return self.workers[-1]

    def start_worker_that_sees(self, folder):
        """One more worker, which has `folder` in the place of the caslibs' own."""
        mount = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
        self.start_worker(["unshare", "-m", "sh", "-c", mount, "-", folder, self.files])
        self.wait_for_workers(len(self.workers))

    def table_of(self, action, name, /, **parameters):
        table = self.session.call(action, **parameters)[name]
        names = [column["name"] for column in table["schema"]]
        return [dict(zip(names, row, strict=True)) for row in table["rows"]]

    def nodes(self):
        """The controller, and then the workers."""
        return self.table_of("builtins.listNodes", "nodelist")

    def wait_for_workers(self, count):
        wait_until(lambda: len(self.nodes()) == count + 1, f"{count} workers")

    def blocks_held(self):
        return sum(node["blocks"] for node in self.nodes()[1:])

    def placement(self, name):
        return self.table_of("table.tableDetails", "TableDetails", name=name, level="node")

    def traffic(self, work):
        """What `work` made the controller move, and then all workers together."""
        before = self.nodes()
        work()
        moved = [
            {
                kind: new[f"bytes{kind}"] - old[f"bytes{kind}"]
                for kind in ["Dealt", "Copied", "Shuffled", "Fetched"]
            }
            for old, new in zip(before, self.nodes(), strict=True)
        ]
        return moved[0], {kind: sum(node[kind] for node in moved[1:]) for kind in moved[0]}

    def load(self, name="events", caslib="local", copies=1, **parameters):
        """Returns the results."""
        output = {"name": name, "caslib": "casuser", "copies": copies, "replace": True}
        parameters = {"path": "events.parquet", "casOut": output} | parameters
        return self.session.call("table.loadTable", caslib=caslib, **parameters)

    def step(self, code):
        return self.log_of("dataStep.runCode", code=code)

    def log_of(self, action, /, **parameters):
        reply = self.session.attempt(action, **parameters)
        assert reply["disposition"]["severity"] != "Error", messages(reply)
        return messages(reply)

    def rows(self, name):
        """By column, as pyarrow reads what the controller saves."""
        self.session.call(
            "table.save", table=name, name="rows.parquet", caslib="local", replace=True
        )
        return pq.read_table(self.files / "rows.parquet").to_pydict()

    def during(self, action, parameters, victim, harm, is_midway=False):
        """Calls `harm` while the action runs. Returns its reply, and the seconds that it took afterwards.

        The victim is held still until then, or, with `is_midway`, first gets to work on its part.
        """
        if not is_midway:
            victim.send_signal(signal.SIGSTOP)
        idle = cpu_ticks(victim)
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(self.session.attempt, action, **parameters)
            if is_midway:
                wait_until(lambda: reply.done() or cpu_ticks(victim) > idle + 1, "the work")
            else:
                time.sleep(1)
            harm()
            start = time.monotonic()
            return reply.result(), time.monotonic() - start


def cpu_ticks(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def resume(process):
    os.kill(process.pid, signal.SIGCONT)
