"""A test's own view of a broker, through confluent-kafka: a client that shares no code with the service."""

import logging
import uuid
from functools import cached_property

from confluent_kafka import Consumer, ConsumerGroupState, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from eigenstream_service.records import Record
from tests.support.waiting import wait_for

PATIENCE = 90


def unique_name(stem="t"):
    return f"{stem}-{uuid.uuid4().hex[:10]}"


class Broker:
    def __init__(self, bootstrap, replication=1):
        self.bootstrap = bootstrap
        self.replication = replication

    def client_config(self, overrides=()):
        return {
            "bootstrap.servers": self.bootstrap,
            "reconnect.backoff.max.ms": 500,
            "logger": logging.getLogger("librdkafka"),
            **dict(overrides),
        }

    @cached_property
    def admin(self):
        return AdminClient(self.client_config())

    def producer(self, overrides=()):
        defaults = {"enable.idempotence": True, "message.max.bytes": 64 << 20}
        return Producer(self.client_config(defaults | dict(overrides)))

    @cached_property
    def _producer(self):
        return self.producer()

    def close(self):
        """Drop the clients. They come back on the next use."""
        for name in ("admin", "_producer"):
            vars(self).pop(name, None)

    def live_nodes(self):
        return set(self.admin.list_topics(timeout=PATIENCE).brokers)

    def topics(self):
        return self.admin.list_topics(timeout=PATIENCE).topics

    def leaders(self, topic):
        """Partition to node. Empty if the topic is missing."""
        found = self.topics().get(topic)
        return {index: partition.leader for index, partition in found.partitions.items()} if found else {}

    def create_topic(self, partitions=1, configs=None, name=None):
        name = name or unique_name()
        config = {key: str(value) for key, value in (configs or {}).items()}
        self.admin.create_topics([NewTopic(name, partitions, self.replication, config=config)])[name].result()
        self._wait_for_leaders(name, partitions)
        return name

    def config(self, topic):
        [future] = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in future.result().items()}

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        self._wait_for_leaders(topic, total)

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_for(lambda: topic not in self.topics(), f"{topic} to go")
        self.close()  # the producer remembers the old topic's sequence numbers

    def delete_records(self, topic, partition, before):
        """Do what retention does."""
        for future in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            future.result()

    def send(self, topic, values, partition=0, *, key=None, headers=None, timestamp=0, producer=None):
        """Send bytes, text or None (a tombstone) in order, and wait until all of it is acknowledged."""
        producer = self._producer if producer is None else producer
        failures = []

        def note(error, _):
            if error:
                failures.append(error)

        for value in values:
            while len(producer) > 20_000:
                producer.poll(0.05)
            producer.produce(topic, value, key, partition, note, timestamp=timestamp, headers=headers or [])
        if producer.flush(PATIENCE) or failures:
            raise RuntimeError(f"not all records reached {topic}: {failures[:1]}")

    def read(self, topic, partition=None, last=None):
        """Every committed record, or those at the `last` offsets, partition after partition. [] if it is missing."""
        partitions = sorted(self.leaders(topic)) if partition is None else [partition]
        if not partitions:
            return []
        config = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.client_config(config | {"fetch.wait.max.ms": 10, "auto.offset.reset": "earliest"}))
        try:
            # Asked for "the beginning", librdkafka would first wait half a second for the leader.
            starts = {index: max(0, end - last) for index, end in self.end_offsets(topic).items()} if last else {}
            consumer.assign([TopicPartition(topic, index, starts.get(index, 0)) for index in partitions])
            records, unfinished = {index: [] for index in partitions}, set(partitions)
            while unfinished:
                message = consumer.poll(PATIENCE)
                if message is None:
                    raise TimeoutError(f"could not read {topic} to its end")
                if not message.error():
                    records[message.partition()].append(_record(message))
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
                else:
                    raise KafkaException(message.error())
            return [record for index in partitions for record in records[index]]
        finally:
            consumer.close()

    def end_offsets(self, topic):
        wanted = {TopicPartition(topic, index): OffsetSpec.latest() for index in self.leaders(topic)}
        futures = self.admin.list_offsets(wanted, request_timeout=PATIENCE)
        return {each.partition: future.result().offset for each, future in futures.items()}

    def committed(self, group, topic):
        """The group's offsets, for the partitions that have one."""
        consumer = Consumer(self.client_config({"group.id": group}))
        try:
            found = consumer.committed([TopicPartition(topic, each) for each in self.leaders(topic)], PATIENCE)
            return {each.partition: each.offset for each in found if each.offset >= 0}
        finally:
            consumer.close()

    def members(self, group):
        """How many members the group has, or 0 unless it is stable."""
        try:
            found = self.admin.describe_consumer_groups([group], request_timeout=10)[group].result()
        except KafkaException:
            return 0
        return len(found.members) if found.state == ConsumerGroupState.STABLE else 0

    def _wait_for_leaders(self, topic, partitions):
        def serving():
            try:
                return len(self.leaders(topic)) == partitions == len(self.end_offsets(topic))
            except KafkaException:
                return False

        wait_for(serving, f"{topic} to have leaders")


def _record(message):
    headers = tuple(message.headers() or ())
    return Record(message.offset(), message.timestamp()[1], message.value(), message.key(), headers)
