"""Runs pytest where only 127.0.0.1 exists, if the system can make such a network namespace.

The models are downloaded and the default bundle exported first, while the hub can be reached.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

FLAG = "GROUNDING_TESTS_ISOLATED"
_INSIDE = "--inside"


def fetch_models():
    """Into the hub's cache, with the files that transformers needs to compare with."""
    from huggingface_hub import snapshot_download

    from grounding.extractors.hub import open_model
    from grounding.extractors.owlvit.identity import DETECTOR
    from grounding.extractors.siglip.identity import VIEW_MODEL
    from grounding.query.verifying.settings import DEFAULT_MODEL

    patterns = ["*.json", "*.txt", "*.safetensors"]
    for model in (DETECTOR, VIEW_MODEL):
        snapshot_download(model.name, revision=model.revision, allow_patterns=patterns)
    open_model(DEFAULT_MODEL).download()


def isolated(command):
    """The command, made to run in such a namespace if there can be one."""
    for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        if (
            shutil.which("unshare")
            and not subprocess.run([*unshare, "true"], capture_output=True).returncode
        ):
            return [*unshare, sys.executable, "-P", __file__, _INSIDE, *command]
    return command


def main():
    if sys.argv[1:2] == [_INSIDE]:
        with socket.socket() as handle:
            set_flags, up_and_running = 0x8914, 0x41
            fcntl.ioctl(handle, set_flags, struct.pack("16sh22x", b"lo", up_and_running))
        os.execve(sys.argv[2], sys.argv[2:], os.environ | {FLAG: "1", "HF_HUB_OFFLINE": "1"})
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of processes import the package
    fetch_models()
    subprocess.run([sys.executable, "-m", "grounding", "export"], check=True)
    command = isolated([sys.executable, "-m", "pytest", *sys.argv[1:]])
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
