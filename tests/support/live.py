"""Processes that a test talks to while they run, and `record -p` on them."""

import ctypes
import os
import select
import signal
import subprocess
from pathlib import Path

from harness import TIME_LIMIT_S
from servers import wait_until


def allow_attaching():
    """For preexec_fn. Where Yama is on, only a process's ancestors may attach otherwise."""
    set_ptracer, anyone = 0x59616d61, ctypes.c_ulong(-1)
    ctypes.CDLL(None).prctl(set_ptracer, anyone)


class Process:
    """As a context, it ends the process in any case."""

    def __init__(self, work, *command, env=None, **options):
        command, env = work.machine.translate(command, env or {}, work.path)
        self.popen = subprocess.Popen(
            [str(word) for word in command], cwd=work.path, env=os.environ | env, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.popen.kill()
        self.popen.__exit__(*exception)

    def has_output(self, seconds=0):
        return bool(select.select([self.popen.stdout], [], [], seconds)[0])

    def read_line(self):
        assert self.has_output(TIME_LIMIT_S), "the process is silent"
        line = self.popen.stdout.readline().decode()
        assert line, f"the process ended with {self.popen.wait()}"
        return line.rstrip("\n")

    def expect(self, line):
        assert self.read_line() == line

    def ask(self, line, answer="ok"):
        self.popen.stdin.write(f"{line}\n".encode())
        if answer:
            self.expect(answer)

    def finish(self, status=0):
        """Closes its stdin, and returns the rest of its output."""
        output = self.popen.communicate(timeout=TIME_LIMIT_S)[0].decode()
        assert self.popen.returncode == status, output
        return output

    def threads(self):
        return os.listdir(f"/proc/{self.pid}/task")

    def await_sleep(self, tid=None):
        status = Path(f"/proc/{self.pid}/task/{tid or self.pid}/status")
        wait_until(lambda: "State:\tS" in status.read_text(), "it to sleep")


class Attachment(Process):
    """`record -p` with no duration."""

    def __init__(self, work, target, *arguments, **options):
        super().__init__(work, work.build / "record", "-p", target.pid, *arguments, **options)

    def await_start(self):
        """Returns what it said before."""
        said = []
        while "attached to" not in (line := self.read_line()):
            said.append(line)
            print(line)
        return said

    def detach(self):
        self.popen.send_signal(signal.SIGINT)
        output = self.finish()
        assert "detached with a pause" in output
        return output
