import asyncio

from eigenstream_service.web.transfers import Transfers


def test_past_the_limit_the_longest_stalled_transfer_is_dropped_and_a_new_one_is_whole():
    async def download(response, reading):
        received = []

        async def send(message):
            received.append(message.get("body", b""))
            await reading.wait()

        await response({}, None, send)
        return len(b"".join(received))

    async def scenario():
        transfers, reading = Transfers(limit=500_000), asyncio.Event()
        shared = bytes(200_000)
        bodies = [bytes(200_000), shared, shared, shared, bytes(200_000)]
        tasks = [asyncio.create_task(download(transfers.response(body, "text/csv"), reading)) for body in bodies]
        await asyncio.sleep(0)
        assert transfers.held() == 400_000
        reading.set()
        assert await asyncio.gather(*tasks) == [0, *[200_000] * 4]
        assert transfers.held() == 0

    asyncio.run(scenario())
