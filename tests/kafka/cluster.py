"""librdkafka's mock cluster, behind a front that adds what the mock lacks: a size limit, TLS and SASL.

It prints the front's port, and then obeys and answers one command for each line of its input. With a directory
as its argument, it takes its certificates from there, and wants the user `shop` with the password `hunter2`.
"""

import asyncio
import ctypes
import glob
import importlib.metadata
import ssl
import struct
import sys

PRODUCE, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 0, 17, 18, 36
(
    MESSAGE_TOO_LARGE,
    UNSUPPORTED_SASL_MECHANISM,
    UNSUPPORTED_VERSION,
    SASL_AUTHENTICATION_FAILED,
) = 10, 33, 35, 58
LARGEST_REQUEST = 1 << 20
PARTITIONS = 7

libraries = importlib.metadata.distribution("confluent-kafka").locate_file(
    "confluent_kafka.libs"
)
library = ctypes.CDLL(glob.glob(f"{libraries}/librdkafka*")[0])
for name in ["rd_kafka_new", "rd_kafka_mock_cluster_new"]:
    getattr(library, name).restype = ctypes.c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
cluster = ctypes.c_void_p(
    library.rd_kafka_mock_cluster_new(
        ctypes.c_void_p(library.rd_kafka_new(0, None, None, 0)), 1
    )
)
mock_port = int(library.rd_kafka_mock_cluster_bootstraps(cluster).split(b":")[1])
certificates = sys.argv[1] if len(sys.argv) > 1 else None
clients: set[asyncio.StreamWriter] = set()


def fail_next_produce(code: int) -> None:
    library.rd_kafka_mock_push_request_errors(
        cluster, PRODUCE, ctypes.c_size_t(1), code
    )


async def read_frame(reader: asyncio.StreamReader) -> bytes:
    return await reader.readexactly(struct.unpack(">i", await reader.readexactly(4))[0])


def framed(frame: bytes) -> bytes:
    return struct.pack(">i", len(frame)) + frame


def with_sasl_listed(reply: bytes) -> bytes:
    """Adds the two requests of SASL to the list in a reply to ApiVersions."""
    entries = [
        struct.pack(">hhh", key, 0, 1) for key in [SASL_HANDSHAKE, SASL_AUTHENTICATE]
    ]
    return (
        reply[:6]
        + struct.pack(">i", struct.unpack(">i", reply[6:10])[0] + 2)
        + b"".join(entries)
        + reply[10:]
    )


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    clients.add(writer)
    from_mock, to_mock = await asyncio.open_connection("127.0.0.1", mock_port)
    is_signed_in = certificates is None
    try:
        while True:
            request = await read_frame(reader)
            key, version = struct.unpack(">hh", request[:4])
            if key == API_VERSIONS and version > 2:
                # The mock's own refusal lacks the form of version 0, which the protocol asks for.
                reply = request[4:8] + struct.pack(
                    ">hihhh", UNSUPPORTED_VERSION, 1, API_VERSIONS, 0, 2
                )
            elif key == SASL_HANDSHAKE:
                error = 0 if request.endswith(b"PLAIN") else UNSUPPORTED_SASL_MECHANISM
                reply = request[4:8] + struct.pack(">hih5s", error, 1, 5, b"PLAIN")
            elif key == SASL_AUTHENTICATE:
                is_signed_in = request.endswith(b"\0shop\0hunter2")
                reply = request[4:8] + struct.pack(
                    ">hhi", 0 if is_signed_in else SASL_AUTHENTICATION_FAILED, -1, 0
                )
                reply += bytes(8 * version)
            elif is_signed_in or key == API_VERSIONS:
                if key == PRODUCE and len(request) > LARGEST_REQUEST:
                    fail_next_produce(MESSAGE_TOO_LARGE)
                to_mock.write(framed(request))
                reply = await read_frame(from_mock)
                if key == API_VERSIONS:
                    reply = with_sasl_listed(reply)
            else:
                return
            writer.write(framed(reply))
    except (OSError, asyncio.IncompleteReadError):
        pass
    finally:
        clients.discard(writer)
        writer.close()
        to_mock.close()


async def main() -> None:
    tls = None
    if certificates:
        tls = ssl.create_default_context(
            ssl.Purpose.CLIENT_AUTH, cafile=f"{certificates}/ca.pem"
        )
        tls.load_cert_chain(f"{certificates}/server.pem", f"{certificates}/server.key")
        tls.verify_mode = ssl.CERT_REQUIRED
    is_up = True

    async def accept(
        reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        if is_up:
            await serve(reader, writer)
        writer.transport.abort()

    server = await asyncio.start_server(accept, "127.0.0.1", 0, ssl=tls)
    port = server.sockets[0].getsockname()[1]
    library.rd_kafka_mock_broker_set_host_port(cluster, 1, b"127.0.0.1", port)
    print(port, flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        match line.split():
            case ["create", topic]:
                library.rd_kafka_mock_topic_create(
                    cluster, topic.encode(), PARTITIONS, 1
                )
            case ["fail", code]:
                fail_next_produce(int(code))
            case ["down"]:
                is_up = False
                for client in list(clients):
                    client.transport.abort()
            case ["up"]:
                is_up = True
        print("done", flush=True)


asyncio.run(main())
