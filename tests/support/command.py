"""Runs the `wenda` command in a subprocess, isolated from the developer's settings."""

import json
import os
import subprocess
import sys

WENDA_COMMAND = [sys.executable, "-m", "wenda"]


def build_environment(**settings):
    """Return this process's environment, with `settings` as its only `WENDA_*` variables."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("WENDA_")}
    return inherited | {f"WENDA_{name.upper()}": str(value) for name, value in settings.items()}


def run_wenda(directory, *arguments, **settings):
    """Run the command in `directory`, which also contains the default data directory."""
    command = [*WENDA_COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, cwd=directory, env=build_environment(**settings), capture_output=True, encoding="utf-8"
    )


def run_wenda_json(directory, *arguments, **settings):
    """Run the command with `--json`, and return its parsed output lines."""
    result = run_wenda(directory, *arguments, "--json", **settings)
    assert result.returncode in (0, 1), result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return [json.loads(line) for line in result.stdout.split("\n") if line]
