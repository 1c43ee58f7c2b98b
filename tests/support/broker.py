"""One real Apache Kafka broker on loopback. It needs Java 17 and, the first time, Maven.

To use one by hand, run this file: it prints the broker's URL and serves until Ctrl-C.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

VERSION = "4.3.2"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sickbay"

POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>sickbay</groupId><artifactId>broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""


class Unavailable(Exception):
    """This machine cannot run the service."""


class Broker:
    """Keeps its port and its data from `stop` to `start`."""

    def __init__(self, folder, port=None, listeners=None, properties=None, formatting=()):
        """`listeners` adds to the plain one: a port for each security protocol."""
        self.folder = Path(folder)
        self.port = port or free_port()
        self.url = f"kafka://127.0.0.1:{self.port}"
        self._process = None
        self._formatting = formatting
        controller = free_port()
        ports = {"PLAINTEXT": self.port, "CONTROLLER": controller, **(listeners or {})}
        config = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in ports
            ),
            "log.dirs": "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "auto.create.topics.enable": "false",
            # The rest shortens waits that only a cluster needs.
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 3000,
            "log.cleaner.backoff.ms": 500,
            "log.index.size.max.bytes": 2**20,
            **(properties or {}),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = (f"{name}={value}\n" for name, value in config.items())
        (self.folder / "server.properties").write_text("".join(lines))

    def start(self):
        java = [_program("java"), "-Xmx1g", "-XX:+UseSerialGC", "-cp", str(_jars() / "*")]
        if not (self.folder / "data").exists():
            cluster = os.urandom(11).hex()[:21] + "A"
            storage = ["kafka.tools.StorageTool", "format", "-t", cluster, *self._formatting]
            subprocess.run(
                [*java, *storage, "-c", "server.properties"],
                cwd=self.folder,
                check=True,
                capture_output=True,
            )
        log = self.folder / "broker.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*java, "kafka.Kafka", "server.properties"],
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)

    def stop(self):
        """As a crash would: what it has acknowledged is in the page cache and survives."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _program(name):
    path = shutil.which(name)
    if not path:
        raise Unavailable(f"Kafka needs Java 17 and Maven, and {name} is not on the PATH")
    return path


def _jars():
    jars = CACHE / f"kafka-{VERSION}"
    if not jars.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as draft:
            Path(draft, "pom.xml").write_text(POM)
            goal = ["dependency:copy-dependencies", "-DoutputDirectory=libs"]
            maven = subprocess.run(
                [_program("mvn"), "-q", "-B", *goal], cwd=draft, capture_output=True, text=True
            )
            if maven.returncode:
                raise Unavailable(f"Maven could not download Kafka: {maven.stdout[:500]}")
            if not jars.exists():
                Path(draft, "libs").rename(jars)
    return jars


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory() as folder, Broker(folder, port) as broker:
            print(f"export SICKBAY_URL={broker.url}", flush=True)
            signal.pause()
    except Unavailable as reason:
        sys.exit(str(reason))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
