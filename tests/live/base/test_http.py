"""PROC HTTP and FILENAME URL, against a server that the test starts."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", location=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if self.path == "/moved":
            self.answer(302, location="/rows.csv")
        elif self.path == "/rows.csv":
            self.answer(200, b"a,1\nb,2\n")
        else:
            self.answer(404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.answer(201, f"{self.path} {self.headers['X-Team']} {body}".encode())

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        named = [self.headers.get_all(name) for name in ("Content-Type", "Authorization")]
        self.answer(200, str(named).encode())

    def log_message(self, format, *args):
        pass


@pytest.fixture
def run(sas):
    """Runs a program in which &site is the server's address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        start = f"options nosource; %let site = http://127.0.0.1:{server.server_port};"
        direct = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        yield lambda program, codes=(0,): sas(start + program, codes=codes, env=direct).log
        server.shutdown()


def test_a_url_is_read_through_a_redirect(run):
    log = run("""
        filename rows url "&site/moved";
        data _null_; infile rows dsd; input name $ size; put name= size=; run;""")
    assert "name=a size=1\nname=b size=2" in log


def test_an_absent_page_is_an_error(run):
    log = run('filename rows url "&site/absent"; data _null_; infile rows; input; run;', (2,))
    assert "404" in log


def test_a_post_carries_its_query_headers_and_body(run):
    log = run("""
        filename reply temp;
        proc http url="&site/new" in='words' out=reply query=('k'='v'); headers 'X-Team'='red'; run;
        %put status &sys_prochttp_status_code;
        data _null_; infile reply; input; put _infile_; run;""")
    assert "status 201" in log
    assert "/new?k=v red words" in log


def test_a_redirect_can_be_left_unfollowed(run):
    log = run('proc http url="&site/moved" nofollow; run; %put status &sys_prochttp_status_code;')
    assert "status 302" in log


def test_a_stated_header_replaces_the_option_and_a_login_is_sent(run):
    log = run("""
        filename reply temp;
        proc http url="&site" method='put' in='{}' ct='text/plain' out=reply
          webusername='a' webpassword='b';
          headers 'content-type'='application/json';
        run;
        data _null_; infile reply; input; put _infile_; run;""")
    assert "[['application/json'], ['Basic YTpi']]" in log
