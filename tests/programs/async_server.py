"""async_server.py [fixed|sleep]: an asyncio server on loopback and its client. Unless it is fixed, one request blocks the loop."""

import asyncio
import sys
import time


def build_report():
    if "sleep" in sys.argv:
        time.sleep(0.25)
        return
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        sorted(range(20_000), reverse=True)


async def serve(reader, writer):
    while request := await reader.readline():
        if request == b"report\n":
            build_report()
        writer.write(b"done\n")
    writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    for number in range(200):
        writer.write(b"report\n" if number == 120 and "fixed" not in sys.argv else b"get\n")
        await reader.readline()
        await asyncio.sleep(0.005)
    writer.close()
    await writer.wait_closed()


asyncio.run(main())
