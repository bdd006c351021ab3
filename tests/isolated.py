"""Runs pytest where only 127.0.0.1 exists, if the system can make such a network namespace.

The detector is downloaded and the default bundle exported first, while the hub can be reached.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

FLAG = "GROUNDING_TESTS_ISOLATED"


def main():
    pytest = [sys.executable, "-m", "pytest", *sys.argv[1:]]
    if os.environ.get(FLAG):
        with socket.socket() as handle:
            set_flags, up_and_running = 0x8914, 0x41
            fcntl.ioctl(handle, set_flags, struct.pack("16sh22x", b"lo", up_and_running))
        os.execv(sys.executable, pytest)

    prepare = (
        "from huggingface_hub import snapshot_download as get;"
        "from grounding.detectors.owlvit.identity import DETECTOR as d;"
        "get(d.name, revision=d.revision, allow_patterns=['*.json', '*.txt', '*.safetensors'])"
    )
    subprocess.run([sys.executable, "-c", prepare], check=False)
    subprocess.run([sys.executable, "-m", "grounding", "export"], check=True)
    for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        if (
            shutil.which("unshare")
            and not subprocess.run([*unshare, "true"], capture_output=True).returncode
        ):
            command = [*unshare, sys.executable, "-m", "tests.isolated", *sys.argv[1:]]
            os.execvpe("unshare", command, os.environ | {FLAG: "1", "HF_HUB_OFFLINE": "1"})
    os.execv(sys.executable, pytest)


if __name__ == "__main__":
    main()
