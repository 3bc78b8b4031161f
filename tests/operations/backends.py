"""A private PostgreSQL, a private S3, and deployments on them or on SQLite and a folder."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import fsspec
import httpx
import psutil
import psycopg
import sqlalchemy as sa

from tests.harness import SHRINKAGE, Service, free_port, wait_until


def postgres_programs():
    """The folder that holds PostgreSQL's server, if it is installed. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="shrinkage-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--username=shrinkage", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c port={self.port} -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self):
        """As a crash does: without a checkpoint, and in the middle of whatever is running."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database):
        return f"postgresql://shrinkage@127.0.0.1:{self.port}/{database}"

    def processes(self):
        server = psutil.Process(int((self.folder / "data" / "postmaster.pid").read_text().split()[0]))
        return [server, *server.children()]

    def administer(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            result = connection.execute(statement)
            return result.description and result.fetchall()

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.administer(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class S3:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def new_bucket(self):
        name = f"test-{secrets.token_hex(4)}"
        httpx.put(f"{self.url}/{name}", trust_env=False, timeout=60).raise_for_status()
        return f"s3://{name}/shrinkage"

    def processes(self):
        return [psutil.Process(self._process.pid)]

    def _is_up(self):
        assert self._process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/moto-api/", trust_env=False)
        return False

    def __enter__(self):
        command = [SHRINKAGE.with_name("moto_server"), "--host", "127.0.0.1", "--port", str(self.port)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, env=os.environ | self.environment, **quiet)
        wait_until(self._is_up, 60)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


class Deployment(ExitStack):
    """Processes that share one database and one storage. On PostgreSQL they share nothing else."""

    def __init__(self, folder, postgres=None, s3=None):
        super().__init__()
        self.folder, self.postgres, self.services = folder, postgres, []
        self.settings = {"database_url": postgres.new_database(), "storage_url": s3.new_bucket()} if postgres else {}
        url = self.settings.get("database_url", f"sqlite:///{folder}/data/shrinkage.sqlite")
        self.database = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
        self.files, self.root = fsspec.url_to_fs(
            self.settings.get("storage_url", str(folder / "data")), use_listings_cache=False
        )

    def add(self, command="serve", **settings):
        """A process that has not been started."""
        data_dir = self.folder / (f"machine{len(self.services)}" if self.postgres else "data")
        service = Service(data_dir, command, **self.settings | settings)
        self.services.append(service)
        self.push(service)
        return service

    def sql(self, statement, **values):
        """The first column of the result, if there is one."""
        statement = statement if self.postgres else statement.replace("dbos.", "")
        with self.database.begin() as connection:
            result = connection.execute(sa.text(statement), values)
            return result.scalars().all() if result.returns_rows else None

    def stored(self, folder):
        return {Path(name).name for name in self.files.find(f"{self.root}/{folder}")}

    def freeze(self, service):
        """SIGSTOP. SQLite has one write lock, which a process must not take with it."""
        with self.database.begin() as connection:
            if not self.postgres:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            process = psutil.Process(service.process.pid)
            process.suspend()
            wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        return process


def start_together(*services):
    for service in services:
        service.start(wait=False)
    for service in services:
        wait_until(service.is_ready, 180)
    return services
