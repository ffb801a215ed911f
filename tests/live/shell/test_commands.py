"""Help, the version, shell completions, and what a release is made of."""

import hashlib
import re
import shlex
import subprocess
import sys
import tomllib

import pytest
from driving import BINARY, ROOT


def test_the_version_is_the_workspaces(sas):
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert sas.command("--version").listing == f"caslet {version}\n"


def test_every_command_has_examples_whose_flags_exist(sas):
    overview = sas.command("--help").listing
    listed = overview.partition("Commands:")[2].partition("Options:")[0]
    commands = set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"help"}
    assert {"run", "convert", "completions"} < commands and "Examples:" in overview
    for command in commands:
        section = sas.command(command, "--help").listing.partition("Examples:")[2]
        examples = re.findall(rf"^  caslet ({command}.*?)(?: >+ [~$]\S+)?$", section, re.MULTILINE)
        assert examples, command
        for example in examples:
            # The words before --help are parsed, and nothing is run.
            assert "Usage:" in sas.command(*shlex.split(example), "--help").listing


def test_bash_completes_commands_and_flags(sas):
    script = sas.command("completions", "bash").listing
    script += """
        function=$(complete -p caslet | sed -E 's/.*-F ([^ ]+).*/\\1/')
        offer() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            $function caslet "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"; }
        offer caslet conv; offer caslet run --enc"""
    offered = subprocess.run(["bash"], input=script, text=True, capture_output=True, check=True)
    assert offered.stdout.split() == ["convert", "--encoding"]


def test_zsh_takes_its_script(sas):
    script = sas.command("completions", "zsh").listing
    assert "--encoding" in script
    subprocess.run(["zsh", "-n"], input=script, text=True, check=True)


@pytest.mark.parametrize("shell", ["fish", "powershell", "elvish"])
def test_other_shells_get_a_script(sas, shell):
    assert "encoding" in sas.command("completions", shell).listing


def test_the_release_workflow_is_valid():
    subprocess.run(["actionlint", ROOT / ".github/workflows/release.yml"], check=True)


def test_the_archive_runs_the_readmes_example(tmp_path):
    def tool(name, *arguments):
        command = [sys.executable, ROOT / "tools" / name, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    # Packing the whole of a debug binary takes a minute.
    (tmp_path / "caslet").write_text(f'#!/bin/sh\nexec {shlex.quote(str(BINARY))} "$@"\n')
    (tmp_path / "caslet").chmod(0o755)
    archive = tmp_path / tool("package.py", "caslet", "x86_64-unknown-linux-gnu", "dist")
    stated = archive.with_name(archive.name + ".sha256").read_text().split()
    assert stated == [hashlib.sha256(archive.read_bytes()).hexdigest(), archive.name]
    assert tool("try_install.py", "--archive", archive) == f"{archive.name} works."
