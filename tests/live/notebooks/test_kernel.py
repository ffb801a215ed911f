"""Jupyter's SAS kernel, which starts caslet through saspy."""

import json
import sys

from jupyter_client.manager import KernelManager


def test_cells_show_results_or_the_log(installed, monkeypatch):
    specification = installed / "kernels/sas/kernel.json"
    specification.parent.mkdir(parents=True)
    command = [sys.executable, "-m", "sas_kernel", "-f", "{connection_file}"]
    specification.write_text(json.dumps({"argv": command, "display_name": "SAS"}))
    for variable in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(installed))
    manager = KernelManager(kernel_name="sas", ip="127.0.0.1")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()

    def cell(code):
        shown = []
        client.execute_interactive(code, timeout=60, output_hook=shown.append)
        return [message["content"] for message in shown if message["msg_type"] != "execute_input"]

    try:
        client.wait_for_ready(120)
        assert "WORK.A has 1 observations" in str(cell("data a; x = 6 * 7; run;"))
        pages = [each["data"]["text/html"] for each in cell("proc print; run;") if "data" in each]
        assert len(pages) == 1 and ">42</td>" in pages[0]
        assert "Did you mean PRINT?" in str(cell("proc prnt; run;"))
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
