"""Sends one request to Wenda, and prints each response as a line of JSON. It needs only aio-pika.

Usage: python lms_client.py AMQP_URL exam.requested|results.graded FILE.json [LMS_NAME]
"""

import asyncio
import json
import sys
from pathlib import Path
from uuid import uuid4

import aio_pika


async def send_request(url: str, event_type: str, data: bytes, exchange_name: str) -> None:
    async with await aio_pika.connect(url) as connection:
        channel = await connection.channel(on_return_raises=True)
        reply_queue = await channel.declare_queue(exclusive=True)
        exchange = await channel.get_exchange(exchange_name, ensure=False)
        # Keep the id if you send the request again: Wenda then repeats its response and does nothing twice.
        request = aio_pika.Message(data, message_id=uuid4().hex, reply_to=reply_queue.name, delivery_mode=2)
        await exchange.publish(request, event_type)

        part_numbers = set()
        async with reply_queue.iterator(no_ack=True, timeout=300) as messages:
            async for message in messages:
                print(message.body.decode())
                response = json.loads(message.body)["data"]
                if response.get("calibrating"):
                    continue  # The results were accepted, and items.calibrated follows.
                part_numbers.add(response.get("part", 1))
                if len(part_numbers) == response.get("parts", 1):
                    return


if __name__ == "__main__":
    exchange_name = f"wenda.lms.{sys.argv[4]}" if len(sys.argv) > 4 else "wenda"
    asyncio.run(send_request(sys.argv[1], sys.argv[2], Path(sys.argv[3]).read_bytes(), exchange_name))
