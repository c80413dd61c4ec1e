"""Servers as a provider runs them: Postgres behind PgBouncer with no superuser, and Redis under TLS."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from humor_core.lab.stack import servers
from humor_core.lab.stack.processes import free_port
from tests.labs import until


@contextmanager
def owned_database(lab, rights=""):
    """On the lab's Postgres: the URLs of a new database for its owner, who is no superuser, and for the superuser."""
    name = f"owned_{uuid.uuid4().hex}"
    lab.private(f"create role {name} login password '{name}' {rights}")
    lab.private(f"create database {name} owner {name}")
    superuser = lab.server_url("postgres", name)
    try:
        yield f"postgresql://{name}:{name}@{superuser.rpartition('@')[2]}", superuser
    finally:
        lab.private(f"drop database {name} with (force)")
        lab.private(f"drop role if exists {name}_console, {name}_reader, {name}")


@contextmanager
def serving(command, port, **options):
    def listens():
        assert process.poll() is None, f"{command[0]} has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process = subprocess.Popen(list(map(str, command)), cwd="/", **options)
    try:
        until(listens)
        yield
    finally:
        process.terminate()
        process.wait()


@contextmanager
def public_folder():
    """One that a server's unprivileged user can enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextmanager
def pgbouncer(lab, url):
    """The same login through a pool in transaction mode, which hands out its connections in turn."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("pgbouncer is not installed")
    admin, port = urlsplit(lab.server_url("postgres")), free_port()
    with public_folder() as folder:
        (folder / "users").write_text(f'"{admin.username}" "{admin.password}"\n')
        (folder / "pool.ini").write_text(
            f"""[databases]
* = host=127.0.0.1 port={admin.port} auth_user={admin.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
pool_mode = transaction
server_round_robin = 1
max_client_conn = 300
auth_type = scram-sha-256
auth_file = {folder}/users
log_connections = 0
log_disconnections = 0
"""
        )
        with serving([program, folder / "pool.ini"], port, **servers.postgres_user()):
            yield url.replace(f":{admin.port}/", f":{port}/")


@contextmanager
def tls_redis():
    """Its port, and the file of the private authority that certified it for the name 127.0.0.1 alone."""
    import trustme

    authority, port = trustme.CA(), free_port()
    with public_folder() as folder:
        authority.cert_pem.write_to_path(folder / "authority.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            certificate := folder / "server.pem"
        )
        tls = [
            "--tls-port",
            port,
            "--tls-cert-file",
            certificate,
            "--tls-key-file",
            certificate,
            "--tls-auth-clients",
            "no",
        ]
        plain = ["--bind", "127.0.0.1", "--port", 0, "--save", "", "--requirepass", "secret"]
        with serving([servers.binaries() / "valkey-server", *plain, *tls], port, stdout=subprocess.DEVNULL):
            yield port, folder / "authority.pem"


@contextmanager
def settings_for(lab):
    """For another lab, on all of these at once."""
    with ExitStack() as stack:
        url, _ = stack.enter_context(owned_database(lab, "createrole"))
        pooled = stack.enter_context(pgbouncer(lab, url))
        port, authority = stack.enter_context(tls_redis())
        redis = f"rediss://:secret@127.0.0.1:{port}/0?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={authority}"
        yield {"database_url": pooled, "redis_url": redis}
