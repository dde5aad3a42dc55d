"""A private PostgreSQL server, RabbitMQ server and file system, which a test may crash or fill."""

import asyncio
import os
import shutil
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import aio_pika
import asyncpg
import pytest

from tests.support.services import wait_until
from tests.support.smtp import Certificates, find_free_port


def require_executable(name, *directories):
    """Return the path of `name` in `directories`, or skip the test."""
    search_path = os.pathsep.join(map(str, directories))
    return shutil.which(name, path=search_path) or pytest.skip(f"{name} is not installed")


class ServerProcess:
    """A server in its own process group, so that its children are killed with it."""

    def __init__(self, directory):
        self.directory = directory
        self.port = find_free_port()
        self.certificates = Certificates(directory)
        self._process = None

    async def start(self):
        with (self.directory / "output.log").open("ab") as log_stream:
            self._process = self.spawn_process(stdout=log_stream, stderr=log_stream, start_new_session=True)
        await wait_until(self._is_accepting_connections)

    async def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, self.crash_signal)
        await asyncio.to_thread(self._process.wait)

    async def restart(self):
        await self.kill()
        await self.start()

    async def _is_accepting_connections(self):
        assert self._process.poll() is None, (self.directory / "output.log").read_text()[-2000:]
        with suppress(OSError, asyncpg.PostgresError, aio_pika.AMQPException):
            await (await self.connect()).close()
            return True
        return False


class PostgresqlServer(ServerProcess):
    crash_signal = signal.SIGQUIT  # Immediate shutdown: no checkpoint, and WAL recovery at the next start.

    def __init__(self, directory, data_directory):
        super().__init__(directory)
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._bin_directories = (*Path("/usr/lib/postgresql").glob("*/bin"), *os.get_exec_path())
        self._data_directory = data_directory
        is_root = os.geteuid() == 0  # PostgreSQL does not run as root.
        self._user_options = {"user": "nobody", "cwd": directory} if is_root else {}
        data_directory.mkdir()
        self.certificates.server_file.chmod(0o600)
        if is_root:
            shutil.chown(data_directory, "nobody")
            shutil.chown(self.certificates.server_file, "nobody")
        initdb = require_executable("initdb", *self._bin_directories)
        options = ["--username=postgres", "--encoding=UTF8", "--locale=C", "--wal-segsize=1", "--no-sync"]
        subprocess.run(
            [initdb, *options, data_directory], check=True, capture_output=True, **self._user_options
        )

    def spawn_process(self, **options):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_wal_size": "64MB",
            "ssl": "on",
            "ssl_cert_file": self.certificates.server_file,
            "ssl_key_file": self.certificates.server_file,
        }
        postgres = require_executable("postgres", *self._bin_directories)
        arguments = [f"--{name}={value}" for name, value in settings.items()]
        return subprocess.Popen(
            [postgres, "-D", self._data_directory, *arguments], **self._user_options, **options
        )

    def connect(self):
        return asyncpg.connect(self.url)


class RabbitMqServer(ServerProcess):
    """To test another build, set `WENDA_TEST_RABBITMQ_BIN` to the directory of its server and its Erlang."""

    crash_signal = signal.SIGKILL

    def __init__(self, directory):
        super().__init__(directory)
        self.url, self.tls_port = f"amqp://guest:guest@127.0.0.1:{self.port}/", find_free_port()
        pem_file = self.certificates.server_file
        (directory / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"listeners.ssl.1 = 127.0.0.1:{self.tls_port}\n"
            f"ssl_options.certfile = {pem_file}\n"
            f"ssl_options.keyfile = {pem_file}\n"
            "ssl_options.verify = verify_none\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        bin_directory = os.environ.get("WENDA_TEST_RABBITMQ_BIN", "/usr/lib/rabbitmq/bin")
        self.environment = os.environ | {
            "PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(directory),
            "ERL_EPMD_PORT": str(find_free_port()),
            "RABBITMQ_NODENAME": "faults@localhost",
            "RABBITMQ_DIST_PORT": str(find_free_port()),
            "RABBITMQ_CONFIG_FILE": str(directory / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(directory / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(directory / "data"),
            "RABBITMQ_LOG_BASE": str(directory),
        }

    def spawn_process(self, **options):
        executable = require_executable("rabbitmq-server", self.environment["PATH"])
        return subprocess.Popen([executable], env=self.environment, **options)

    def connect(self):
        return aio_pika.connect(self.url)

    @asynccontextmanager
    async def trigger_memory_alarm(self):
        """Keep the memory alarm on during the block. It blocks every connection that publishes."""
        await self._run_rabbitmqctl("set_vm_memory_high_watermark", "0.0000001")
        yield
        await self._run_rabbitmqctl("set_vm_memory_high_watermark", "0.4")

    async def _run_rabbitmqctl(self, *arguments):
        command = [require_executable("rabbitmqctl", self.environment["PATH"]), "--quiet", *arguments]
        await asyncio.to_thread(subprocess.run, command, env=self.environment, check=True)


@contextmanager
def create_world_readable_directory():
    """Yield a temporary directory that, unlike `tmp_path`, a server with another user id can read."""
    with TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@asynccontextmanager
async def run_server(server):
    try:
        await server.start()
        yield server
    finally:
        await server.kill()


@asynccontextmanager
async def run_postgresql(data_directory=None):
    with create_world_readable_directory() as directory:
        async with run_server(PostgresqlServer(directory, data_directory or directory / "data")) as server:
            yield server


@asynccontextmanager
async def run_rabbitmq():
    with create_world_readable_directory() as directory:
        server = RabbitMqServer(directory)
        # Erlang would start its port mapper as a daemon that outlives the test.
        epmd_command = [require_executable("epmd", server.environment["PATH"]), "-address", "127.0.0.1"]
        epmd_process = await asyncio.create_subprocess_exec(*epmd_command, env=server.environment)
        try:
            async with run_server(server):
                yield server
        finally:
            epmd_process.kill()
            await epmd_process.wait()


@contextmanager
def mount_tmpfs(megabytes):
    with create_world_readable_directory() as mount_point:
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", mount_point]
        if subprocess.run(command, check=False).returncode:
            pytest.skip("mounting a tmpfs needs root")
        try:
            yield mount_point
        finally:
            subprocess.run(["umount", "--lazy", mount_point], check=True)


@contextmanager
def exhaust_disk_space(mount_point):
    padding_path = mount_point / "padding"
    with padding_path.open("wb", buffering=0) as file, suppress(OSError):
        while file.write(bytes(2**20)):
            pass
    try:
        yield
    finally:
        padding_path.unlink()
