"""Opens local files in the Firefox on the PATH, over Marionette. Playwright drives only its own build of Firefox."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

# With port 0, Firefox picks a free one and writes it into the profile. It has no use for a network.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}


def find_firefox():
    return shutil.which("firefox") or shutil.which("firefox-esr")


class Firefox:
    """Each message is JSON, after its length and a colon."""

    def __init__(self, stream, folder):
        self._stream, self._holder = stream, folder / "holder.html"
        self._receive()
        self.call("NewSession")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)).isdigit():
            length += byte
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._receive()
        assert error is None, error
        return answer

    def open(self, path, width):
        """In a frame, since a window cannot be as narrow as a phone."""
        self._holder.write_text(f'<iframe src="{path.as_uri()}" width="{width}" height="900"></iframe>')
        self.call("Navigate", url=self._holder.as_uri())
        self.call("SwitchToFrame", id=0)

    def evaluate(self, function, argument):
        return self.call("ExecuteScript", script=f"return ({function})(...arguments)", args=[argument])[
            "value"
        ]


@contextmanager
def running_firefox(profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [find_firefox(), "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = profile / "MarionetteActivePort"
            while not (port.exists() and port.read_text()):
                assert process.poll() is None, "Firefox did not start."
                time.sleep(0.1)
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream, profile)
        finally:
            process.terminate()
