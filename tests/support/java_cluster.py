"""Apache Kafka as local Java processes, which a test may kill and start again."""

import hashlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.broker import Broker
from tests.support.waiting import wait_for

POM = Path(__file__).with_name("pom.xml")
CLUSTER_ID = "ZWlnZW5zdHJlYW0tdGVzdA"
# A short-lived broker is up sooner, and leaves more of the machine to the test, without the optimising JIT.
QUICK_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
FAST_JVM = ("-Xmx1g", "-XX:+UseParallelGC")


class NoKafkaError(Exception):
    """This machine lacks what it takes to start a broker."""


def kafka_classpath():
    """Kafka's jars, which Maven fetches once into the user's cache folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "eigenstream"
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not shutil.which("java") or not (jars.exists() or shutil.which("mvn")):
        raise NoKafkaError("this broker needs Java 17 or later and Maven")
    if not jars.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            command = ["mvn", "-q", "-B", "-f", shutil.copy(POM, scratch), goal, "-DoutputDirectory=jars"]
            subprocess.run(command, check=True, cwd=scratch)
            if not jars.exists():
                Path(scratch, "jars").rename(jars)
    return str(jars / "*")


def free_ports(count):
    """Below those that the system hands out, so that no connection of a parallel test takes one before it is used."""
    ports = set()
    while len(ports) < count:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := 10_000 + secrets.randbelow(22_000))):
            ports.add(port)
    return list(ports)


class JavaCluster(Broker):
    """A context manager for `nodes` brokers on loopback, numbered from 1. Topics live on all of them.

    `listeners` names security protocols to offer beside PLAINTEXT; `address(protocol)` gives their ports.
    `classes` is a folder of compiled plug-ins.
    """

    def __init__(self, nodes=1, *, properties=(), listeners=(), format_args=(), jvm=QUICK_JVM, port=None, classes=None):
        classpath = os.pathsep.join([kafka_classpath(), *([str(classes)] if classes else [])])
        self._java = ["java", *jvm, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath]
        self.nodes = range(1, nodes + 1)
        names = ("PLAINTEXT", "CONTROLLER", *listeners)
        ports = iter(free_ports(nodes * len(names)))
        self._ports = {node: {name: next(ports) for name in names} for node in self.nodes}
        if port:
            self._ports[1]["PLAINTEXT"] = port
        self._properties = dict(properties)
        self._format_args = format_args
        self._processes = {}
        super().__init__(self.address("PLAINTEXT"), replication=nodes)

    def address(self, protocol):
        return ",".join(f"127.0.0.1:{ports[protocol]}" for ports in self._ports.values())

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="eigenstream-kafka-"))
        try:
            for node in self.nodes:
                lines = (f"{key}={value}\n" for key, value in self._configuration(node).items())
                (self._folder / f"{node}.properties").write_text("".join(lines))
                arguments = ("format", "-t", CLUSTER_ID, *self._format_args, "-c")
                self._spawn(node, "kafka.tools.StorageTool", *arguments)
            for node in self.nodes:
                if self._processes.pop(node).wait():
                    raise RuntimeError(f"Kafka could not format its storage:\n{self.log(node)}")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.close()
        self.kill()
        shutil.rmtree(self._folder)

    def kill(self, node=None):
        """SIGKILL one node, or all of them. Their data stays."""
        for each in [node] if node else list(self._processes):
            process = self._processes.pop(each)
            process.kill()
            process.wait()

    def start(self, node=None, wait=True):
        """Start one node, or all that are down, and wait until they serve."""
        stopped = [node] if node else [each for each in self.nodes if each not in self._processes]
        for each in stopped:
            self._spawn(each, "kafka.Kafka")
        if wait:
            wait_for(lambda: all(map(self._listens, stopped)), "Kafka to listen", timeout=180)
            self.close()  # fresh clients do not sit out a reconnect backoff
            wait_for(lambda: set(stopped) <= self.live_nodes(), "Kafka to serve")

    def partition_folder(self, topic, partition=0, node=1):
        return self._folder / f"data-{node}" / f"{topic}-{partition}"

    def log(self, node=1):
        return (self._folder / f"{node}.log").read_text()

    def _listens(self, node):
        if self._processes[node].poll() is not None:
            raise RuntimeError(f"Kafka stopped:\n{self.log(node)[-4000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._ports[node]["PLAINTEXT"])) == 0

    def _spawn(self, node, *arguments):
        with (self._folder / f"{node}.log").open("a") as log:
            command = [*self._java, *arguments, f"{node}.properties"]
            self._processes[node] = subprocess.Popen(
                command, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _configuration(self, node):
        copies, in_sync = len(self.nodes), min(2, len(self.nodes))
        voters = (f"{each}@127.0.0.1:{ports['CONTROLLER']}" for each, ports in self._ports.items())
        ports = self._ports[node]
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "log.dirs": f"data-{node}",
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(f"{n}:{n.replace('CONTROLLER', 'PLAINTEXT')}" for n in ports),
            "default.replication.factor": copies,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": copies,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": in_sync,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            # A killed broker's leadership moves, and it may register again, only once its session has ended.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            **self._properties,
        }
