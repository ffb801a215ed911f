"""FILENAME SOCKET, against a listener on loopback."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from driving import free_port
from serving import Server, messages


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        yield listener


def fileref(listener):
    return f"filename s socket '127.0.0.1:{listener.getsockname()[1]}';"


def test_records_come_and_go(sas, listener):
    def peer():
        with listener.accept()[0] as first:
            first.sendall(b"1\r\n2\n")
        with listener.accept()[0] as second, second.makefile("rb") as lines:
            return lines.read()

    with ThreadPoolExecutor() as pool:
        received = pool.submit(peer)
        sas(f"""{fileref(listener)} data a; infile s; input x; y = x * 10;
            data _null_; set a; file s; put y;""")
        assert received.result() == b"10\n20\n"


def test_faults_are_named(sas):
    port = free_port()
    log = sas(
        f"""filename a socket 'port'; filename b socket ':{port}' server;
        data _null_; file '127.0.0.1:{port}' socket; put 'x'; run;""",
        codes=[2],
    ).log
    assert "needs 'host:port'" in log and "option SERVER" in log
    assert f"Cannot connect to 127.0.0.1:{port}" in log


def test_a_servers_user_reaches_neither_a_socket_nor_the_servers_streams(tmp_path, listener):
    with Server(tmp_path) as server:
        session = server.session(server.add_user("ana"))
        address = f"'127.0.0.1:{listener.getsockname()[1]}' socket"
        for target, refusal in [(address, "not an allowed host"), ("stderr", "No logical assign")]:
            code = f"data _null_; file {target}; put 'x'; run;"
            assert refusal in str(messages(session.attempt("dataStep.runCode", code=code)))
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()
