"""The bus benchmark's peers: persistent messages, publisher confirms, and an ack only after the work."""

import sys
from functools import cache

import uvloop

system, amqp_url, database_url, namespace = sys.argv[1:]
INSERT_PREFIX = f"INSERT INTO {namespace}.work (text) VALUES "


async def run_faststream():
    import asyncpg
    from faststream import AckPolicy, FastStream
    from faststream.rabbit import Channel, QueueType, RabbitBroker, RabbitQueue

    broker = RabbitBroker(
        amqp_url, default_channel=Channel(prefetch_count=200, publisher_confirms=True), logger=None
    )
    pool = await asyncpg.create_pool(database_url)
    input_queue = RabbitQueue(f"{namespace}.in", QueueType.QUORUM, durable=True, declare=False)

    @broker.subscriber(input_queue, ack_policy=AckPolicy.NACK_ON_ERROR)
    async def insert_row(body: dict):
        await pool.execute(INSERT_PREFIX + "($1)", body["text"])
        await broker.publish(body, f"{namespace}.out", persist=True)

    await FastStream(broker, logger=None).run()


def run_celery():
    import psycopg
    from celery import Celery
    from kombu import Exchange, Queue

    app = Celery(broker=amqp_url)
    app.conf.update(
        task_queues=[
            Queue(
                f"{namespace}.{name}",
                Exchange(""),
                f"{namespace}.{name}",
                no_declare=True,
                queue_arguments={"x-queue-type": "quorum"},
            )
            for name in ("in", "out")
        ],
        task_default_queue=f"{namespace}.in",
        broker_transport_options={"confirm_publish": True},
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        task_ignore_result=True,
        worker_enable_remote_control=False,
    )

    @cache
    def get_connection():
        return psycopg.connect(database_url.partition("?")[0], autocommit=True)

    @app.task(name="work")
    def insert_row(text):
        get_connection().execute(INSERT_PREFIX + "(%s)", [text])
        app.send_task("done", [text], queue=f"{namespace}.out")

    quiet_options = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=error"]
    app.worker_main(["--quiet", "worker", f"--queues={namespace}.in", "--concurrency=4", *quiet_options])


uvloop.run(run_faststream()) if system == "faststream" else run_celery()
