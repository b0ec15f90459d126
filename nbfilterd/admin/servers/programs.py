"""Run a mail server's own tool, with no shell, and give its output or one line that says why it failed."""

import os
import shutil
import subprocess
from pathlib import Path

from nbfilterd.common.domain import NbfilterdError

TOOL_SECONDS = 30


def search_path() -> str:
    """After a plain `su`, and for other accounts, the PATH lacks the folders that hold these tools."""
    return f"{os.environ.get('PATH', os.defpath)}:/usr/local/sbin:/usr/sbin"


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())


def output_of(program: str, *arguments: str | Path) -> str:
    command = [find_program(program) or program, *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=TOOL_SECONDS
        )
    except OSError as cause:
        raise NbfilterdError(f"cannot run {program}: {cause.strerror}") from None
    except subprocess.TimeoutExpired:
        raise NbfilterdError(f"{program} gave no answer in {TOOL_SECONDS} s") from None
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"{program} exited with {done.returncode}"]
        raise NbfilterdError(next((line for line in lines if "error" in line.lower()), lines[-1]))
    return done.stdout
