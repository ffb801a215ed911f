"""saspy's configuration for caslet. Put it beside a notebook, or in ~/.config/saspy."""

import shutil


class AnyPort(int):
    """saspy listens only on loopback if `tunnel` is true, and picks a free port if it is 0."""

    def __bool__(self) -> bool:
        return True


SAS_config_names = ["caslet"]
caslet = {"saspath": shutil.which("caslet"), "tunnel": AnyPort(0), "encoding": "utf-8"}
