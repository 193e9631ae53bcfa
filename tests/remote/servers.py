"""Two pocld servers of one core each. Usage: servers.py COMMAND...

pocld has no authentication and listens on every interface, so it only ever starts here in a
network namespace with no way out. `pocld` must be on the PATH, and its client among the drivers.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


def enter_namespace() -> None:
    """Starts this program again inside one, unless it is there."""
    if "CLSCHED_IN_NAMESPACE" not in os.environ:
        os.environ["CLSCHED_IN_NAMESPACE"] = "1"
        # A PID namespace too, so that a crash leaves no server behind. Its first process is immune
        # to signals such as SIGPIPE, so that is a shell.
        unshare = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child"]
        os.execvp("unshare", [*unshare, "sh", "-c", '"$@"; exit', "sh", sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    """Without connecting, which pocld would take for a client."""
    while f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text():
        if process.poll() is not None:
            raise RuntimeError(f"{process.args!r} ended before it listened on port {port}")
        time.sleep(0.01)


@dataclass
class Server:
    processes: list[subprocess.Popen[bytes]]

    def kill(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()


@contextlib.contextmanager
def two_servers(round_trip: float, local_device: bool) -> Iterator[list[Server]]:
    """Their devices come last in this process, which must not have used OpenCL yet."""
    enter_namespace()
    os.environ["POCL_CPU_MAX_CU_COUNT"] = "1"
    servers = [Server([]), Server([])]
    try:
        for number, server in enumerate(servers):
            port = 11000 + 10 * number
            near = port + 1000
            command = ["pocld", "-a", "127.0.0.1", "-p", str(port)]
            server.processes.append(
                subprocess.Popen(command, env=os.environ | {"POCL_DEVICES": "cpu"})
            )
            wait_for_port(port + 1, server.processes[-1])
            relay = [sys.executable, str(Path(__file__).with_name("relay.py")), str(round_trip / 2)]
            routes = [f"{near}:{port}", f"{near + 1}:{port + 1}"]
            server.processes.append(subprocess.Popen(relay + routes))
            wait_for_port(near + 1, server.processes[-1])
            os.environ[f"POCL_REMOTE{number}_PARAMETERS"] = f"127.0.0.1:{near}/0"
        os.environ["POCL_DEVICES"] = "cpu remote remote" if local_device else "remote remote"
        yield servers
    finally:
        for server in servers:
            server.kill()


if __name__ == "__main__":
    with two_servers(0.002, local_device=False):
        sys.exit(subprocess.run(sys.argv[1:], check=False).returncode)
