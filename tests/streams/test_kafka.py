"""What the Kafka backend does beyond the contract that it shares with the embedded log."""

import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic
from aiokafka.protocol.admin import CreateAclsRequest
from support.broker import Broker, Unavailable, free_port
from support.logs import logged, records, run_script, until
from support.processes import decided

from sickbay.streams.audit.erasure import erase
from sickbay.streams.client import Client
from sickbay.streams.errors import BadInput, BadSettings, LogUnavailable, SickbayError
from sickbay.streams.events.health import Route
from sickbay.streams.events.runs import RunStarted
from sickbay.streams.fold import home_partition
from sickbay.streams.log import Partition, open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import OUTPUTS, REVIEWS, ROUTING, Message
from sickbay.streams.worker import app


@pytest.fixture
def log(kafka):
    with closing(open_log(load_settings())) as log:
        yield log


def test_keys_are_placed_as_by_the_java_client():
    # From the test of Kafka's own murmur2, whose hashes are signed.
    hashes = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}

    assert all(home_partition(key, 1000) == (h & 0x7FFFFFFF) % 1000 for key, h in hashes.items())


@pytest.mark.parametrize(
    ("name", "partitions", "config", "complaint"),
    [
        ("reviews", 1, {"retention.ms": "1000"}, "retention.ms=1000; set it to -1"),
        ("reviews", 1, {"message.timestamp.type": "CreateTime"}, "set it to LogAppendTime"),
        ("routing", 2, {}, "must have one partition"),
    ],
)
def test_a_topic_that_would_lose_or_reorder_events_is_refused(
    log, name, partitions, config, complaint
):
    prefix = load_settings().kafka.prefix + "-other"
    config = {"retention.ms": "-1", "message.timestamp.type": "LogAppendTime"} | config
    topic = NewTopic(f"{prefix}.{name}", partitions, 1, topic_configs=config)
    log.ask(log._admin.create_topics([topic]))
    while topic.name not in log.ask(log._admin.list_topics()):
        pass

    with pytest.raises(BadSettings, match=complaint):
        open_log(load_settings(kafka={"prefix": prefix}))


def test_the_partitions_that_exist_win_over_the_setting(log):
    with closing(open_log(load_settings(kafka={"partitions": 9}))) as other:
        assert len(other.ends([REVIEWS])) == 2


def test_more_replicas_than_brokers_is_refused_with_the_reason(kafka):
    with pytest.raises(BadSettings, match=r"would not create the topic .*only 1 broker"):
        open_log(load_settings(kafka={"replicas": 3}))


def test_a_record_that_the_broker_refuses_does_not_spoil_later_ones(log):
    with pytest.raises(BadInput, match="too large"):
        log.append([Message(REVIEWS, b"g", os.urandom(17 * 2**20))])
    log.append([Message(REVIEWS, b"g", b"small")])

    assert records(log, REVIEWS) == [(b"g", b"small")]


@pytest.mark.parametrize("compression", ["gzip", "snappy", "zstd"])
def test_a_foreign_producer_may_compress_and_its_aborted_records_never_count(log, compression):
    topic, number = log.address(Partition(REVIEWS, 0))

    async def produce():
        options = {"transactional_id": topic, "compression_type": compression}
        async with AIOKafkaProducer(**options, **log.connection.options) as producer:
            for value, end in [(b"no", "abort"), (b"yes", "commit"), (b"no", "abort")]:
                await producer.begin_transaction()
                await producer.send_and_wait(topic, value * 99, b"g", number)
                await getattr(producer, f"{end}_transaction")()

    log.call(produce())

    assert records(log, REVIEWS) == [(b"g", b"yes" * 99)]


def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"kafka://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(LogUnavailable, match="does not answer"):
            open_log(load_settings(url=url, kafka={"timeout": 0.2}))


@pytest.mark.parametrize("url", ["kafka://", "kafka://127.0.0.1:x", "kafka://me:secret@127.0.0.1"])
def test_a_malformed_url_is_refused_and_not_repeated(url):
    with pytest.raises(BadSettings, match="write it as kafka://host:port") as refusal:
        open_log(load_settings(url=url))
    assert "secret" not in str(refusal.value)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with a port for passwords and one for client certificates, both under TLS."""
    folder = tmp_path_factory.mktemp("secured")
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    (folder / "both.pem").write_text(key.read_text() + certificate.read_text())
    ports = {"SASL_SSL": free_port(), "SSL": free_port()}
    login = "org.apache.kafka.common.security.{}LoginModule required {};".format
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate.name,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:me;User:CN=test",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login(
            "plain.Plain", 'user_me="right" user_limited="right"'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login("scram.Scram", ""),
    }
    scram = ["--add-scram", "SCRAM-SHA-512=[name=me,password=right]"]

    def settings(protocol, **kafka):
        own = {"timeout": 30, "partitions": 1, "ca_file": certificate}
        if protocol == "SSL":
            own |= {"cert_file": certificate, "key_file": key}
        else:
            own |= {"username": "me", "password": "right"}
        return load_settings(url=f"kafka://127.0.0.1:{ports[protocol]}", kafka=own | kafka)

    try:
        with Broker(folder, listeners=ports, properties=properties, formatting=scram):
            yield settings
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize("protocol", ["SSL", "SASL_SSL"])
def test_a_client_certificate_or_a_password_lets_a_client_in(secured, protocol):
    with closing(open_log(secured(protocol, prefix=protocol))) as log:
        log.append([Message(REVIEWS, b"g", b"hello")])

        assert records(log, REVIEWS) == [(b"g", b"hello")]


def test_a_worker_and_a_program_that_flushes_at_exit_log_in_with_scram_over_tls(
    secured, up, monkeypatch
):
    settings = secured("SASL_SSL", sasl_mechanism="SCRAM-SHA-512")
    monkeypatch.setenv("SICKBAY_URL", settings.url)
    monkeypatch.setenv("SICKBAY_KAFKA", settings.kafka.model_dump_json())
    monkeypatch.setenv("SICKBAY_KAFKA__PASSWORD", "right")

    up("worker")
    run_script("client.send(review())")

    with closing(open_log(settings)) as log:
        decided(log, ["g"])
    assert [route.agent for route in logged(ROUTING) if isinstance(route, Route)] == ["a"]


@pytest.mark.parametrize(
    ("protocol", "mistake", "advice"),
    [
        ("SASL_SSL", {"password": "mistyped"}, "refused the login; check kafka.username"),
        ("SASL_SSL", {"password": "mistyped", "sasl_mechanism": "SCRAM-SHA-512"}, "the login"),
        ("SASL_SSL", {"sasl_mechanism": "SCRAM-SHA-256"}, "needs another kafka.sasl_mechanism"),
        ("SASL_SSL", {"ca_file": None}, "not trusted .* set kafka.ca_file"),
        ("SASL_SSL", {"username": None, "password": None}, "check that kafka.tls"),
        ("SSL", {"tls": False}, "check that kafka.tls"),
        ("SSL", {"cert_file": None, "key_file": None}, "kafka.cert_file"),
    ],
)
def test_a_mistake_in_the_security_settings_is_named(secured, protocol, mistake, advice):
    with pytest.raises(SickbayError, match=advice) as refusal:
        open_log(secured(protocol, **mistake))
    assert "mistyped" not in str(refusal.value)


TOPIC, GROUP = 2, 3
READ, WRITE, CREATE, DELETE, DESCRIBE_CONFIGS, ALTER_CONFIGS = 3, 4, 5, 6, 10, 11


def test_the_documented_access_rights_suffice_and_a_missing_one_is_named(secured):
    settings = secured("SASL_SSL", username="limited", prefix="acl", checkpoint_seconds=0.5)

    def grant(kind, name, *operations):
        prefixed, allow = 4, 3
        with closing(open_log(secured("SSL"))) as admin:
            for operation in operations:
                rule = CreateAclsRequest(
                    kind, name, prefixed, "User:limited", "*", operation, allow
                )
                admin.ask(admin._admin._send_request(rule))

    def once_allowed(action):
        def attempt():
            with suppress(BadSettings):
                return [action()]

        return until(attempt)[0]

    with pytest.raises(BadSettings, match="would not create the topic"):
        open_log(settings)
    grant(TOPIC, "acl.", READ, WRITE, CREATE)
    with closing(once_allowed(lambda: open_log(settings))) as log, Client(settings) as client:
        client.send(RunStarted(group="g", run="r"), {"input": "private"})
        client.flush()

        with pytest.raises(BadSettings, match=r"refused access .*Group"):
            log.progress("health", REVIEWS)
        with pytest.raises(BadSettings, match=r"refused access .*Group"):
            app.run(settings, threading.Event())
        grant(GROUP, "acl", READ)
        once_allowed(lambda: log.progress("health", REVIEWS))
        with ThreadPoolExecutor() as pool:
            worker = pool.submit(app.run, settings, stop := threading.Event())
            try:
                until(lambda: sum(log.progress("audit", OUTPUTS).values()) or worker.done())
            finally:
                stop.set()
        worker.result()

        with pytest.raises(BadSettings, match="may alter the topic's configuration"):
            erase(client, "r", "me")
        grant(TOPIC, "acl.payloads", DESCRIBE_CONFIGS, ALTER_CONFIGS)
        assert once_allowed(lambda: erase(client, "r", "me")) == 1

        with pytest.raises(BadSettings, match="refused access"):
            log.trim(log.ends([OUTPUTS]))
        grant(TOPIC, "acl.", DELETE)
        once_allowed(lambda: log.trim(log.ends([OUTPUTS])))
        assert log.starts([OUTPUTS]) == log.ends([OUTPUTS])
