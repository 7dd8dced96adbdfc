"""Sends records to their cluster's partition of the logs topic."""

import asyncio
from dataclasses import replace
from typing import Any

from aiokafka import AIOKafkaProducer, errors

from holter_core import records, topics
from holter_core.errors import HolterError
from holter_core.kafka import MAX_RECORD_BYTES, BrokerUnavailableError, Kafka, partition_of
from holter_shippers.shipping import Batch, SinkError

_BATCH_BYTES = 900_000
"""Within Kafka's default limit, in case somebody else made the topic."""
_REQUEST_SECONDS = 10


class KafkaSink:
    """Kafka appends a batch whole or not at all, and the next is sent only after that, so no failure leaves a hole."""

    def __init__(self, kafka: Kafka, cluster: str) -> None:
        self._kafka = kafka
        self._cluster = cluster
        self._producer: Any = None
        self._partitions = 0

    async def send(self, batch: Batch) -> None:
        try:
            if self._producer is None:
                await self._connect()
            await self._produce(batch)
        except errors.TopicAuthorizationFailedError as error:
            raise HolterError(f"Kafka does not let this user write to {self._kafka.logs}: grant it Write") from error
        except errors.MessageSizeTooLargeError as error:
            raise HolterError(
                f"{self._kafka.logs} refused a record as too large: set its max.message.bytes to {MAX_RECORD_BYTES}"
            ) from error
        except BrokerUnavailableError as error:
            if not self._partitions:
                raise
            raise SinkError(str(error)) from error
        except topics.TROUBLE as error:
            # A fresh producer also finds a broker that has moved, and topics that were made anew.
            await self.close()
            raise SinkError(f"Kafka at {','.join(self._kafka.brokers)} did not acknowledge ({error!r})") from error

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            await topics.close(producer)

    async def _connect(self) -> None:
        kafka = replace(self._kafka, wait=0) if self._partitions else self._kafka
        self._partitions = await topics.prepare(kafka, kafka.logs)
        producer = AIOKafkaProducer(
            **kafka.client("ship"),
            acks="all",
            max_batch_size=_BATCH_BYTES,
            max_request_size=MAX_RECORD_BYTES,
            request_timeout_ms=_REQUEST_SECONDS * 1000,
        )
        try:
            await producer.start()
        except BaseException:
            await topics.close(producer)
            raise
        self._producer = producer

    async def _produce(self, batch: Batch) -> None:
        key = self._cluster.encode()
        builder = self._producer.create_batch()
        for record in batch:
            value = records.encode(record)
            # An empty builder takes a record of any size.
            if builder.append(key=key, value=value, timestamp=None) is None:
                await self._append(builder)
                builder = self._producer.create_batch()
                builder.append(key=key, value=value, timestamp=None)
        if builder.record_count():
            await self._append(builder)

    async def _append(self, builder: Any) -> None:
        builder.close()
        partition = partition_of(self._cluster, self._partitions)
        async with asyncio.timeout(_REQUEST_SECONDS * 1.5):
            await (await self._producer.send_batch(builder, self._kafka.logs, partition=partition))
