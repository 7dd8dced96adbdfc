"""The worker's one producer."""

import asyncio
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import UnknownTopicOrPartitionError

from holter_core import topics
from holter_core.kafka import MAX_STATE_BYTES, Kafka

_SEND_SECONDS = 20

Keyed = tuple[bytes | None, bytes | None]


class Outbox:
    """Faust's own producer does not tell when a send has failed, and waits twenty minutes to give up."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._producer: Any = None
        self._connecting = asyncio.Lock()

    async def send(self, topic: str, partition: int, messages: Iterable[Keyed]) -> int:
        """Return the last message's offset once all are acknowledged, or raise one of `topics.TROUBLE`."""
        with topics.permitted("Write"):
            return await self._send(topic, partition, messages)

    async def _send(self, topic: str, partition: int, messages: Iterable[Keyed]) -> int:
        async with asyncio.timeout(_SEND_SECONDS):
            producer = await self._connected()
            if partition not in await producer.partitions_for(topic):
                await producer.client.force_metadata_update()
                raise UnknownTopicOrPartitionError(topic)
            sending = [await producer.send(topic, value, key, partition) for key, value in messages]
            results: list[Any] = await asyncio.gather(*sending, return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return int(results[-1].offset)

    async def close(self) -> None:
        """The next send starts afresh."""
        producer, self._producer = self._producer, None
        if producer is not None:
            await topics.close(producer)

    async def _connected(self) -> Any:
        async with self._connecting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    **self._kafka.client("process"),
                    acks="all",
                    max_request_size=MAX_STATE_BYTES - 1024,  # The broker's limit counts the batch's header too.
                    request_timeout_ms=10_000,
                )
                try:
                    await producer.start()
                except BaseException:
                    await topics.close(producer)
                    raise
                self._producer = producer
            return self._producer
