"""Installing and configuring the embedded Postgres and Valkey."""

import asyncio
import os
import pwd
import shutil
import subprocess
from pathlib import Path
from typing import TypedDict

from humor_core.base.errors import HumorError, Unavailable
from humor_core.base.progress import Progress, no_progress
from humor_core.lab.store.logins import connect
from humor_core.lab.store.settings import database_url, embedded_port, folder, secret, settings

POSTGRES_MAJOR = "18"
POSTGRES_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "300",
    "shared_buffers": "512MB",
    "work_mem": "64MB",
    "max_wal_size": "4GB",
    "random_page_cost": "1.1",
}


def data_folder() -> Path:
    return settings().home / "postgres" / "data"


def binaries(progress: Progress = no_progress, major: str | None = None) -> Path:
    """The folder of both servers' programs, for the Postgres version that made this lab's data."""
    version_file = data_folder() / "PG_VERSION"
    major = major or (version_file.read_text().strip() if version_file.exists() else POSTGRES_MAJOR)
    prefix = settings().cache / f"servers-{major}"
    if not (prefix / "installed").exists():
        _install(prefix, major, progress)
    return prefix / "bin"


def _install(prefix: Path, major: str, progress: Progress) -> None:
    import rattler  # slow to import, and needed once

    from humor_core.base import downloads

    umask = os.umask(0o022)  # under root, another user runs these programs
    try:
        with downloads.lock(prefix, "the servers", progress):
            if not (prefix / "installed").exists():
                progress(None, f"finding Postgres {major} and Valkey on conda-forge")
                records = downloads.solve([f"postgresql {major}.*", "valkey-server"])
                size = sum(record.size or 0 for record in records)
                progress(None, f"downloading Postgres {major} and Valkey, once ({size / 1e6:.0f} MB)")
                packages = prefix.with_suffix(".packages")
                try:
                    asyncio.run(rattler.install(records, prefix, cache_dir=packages, show_progress=False))
                except Exception as error:  # rattler's errors share no base class
                    raise Unavailable(
                        f"Postgres and Valkey could not be installed ({error}). Check the network."
                    ) from error
                shutil.rmtree(packages)
                (prefix / "installed").touch()
    except PermissionError as error:
        raise HumorError(f"{error.filename} cannot be written. Set HUMOR_CACHE to a folder of your own.") from error
    finally:
        os.umask(umask)


class AsUser(TypedDict, total=False):
    """The arguments that make Popen run a program as another user."""

    user: int
    group: int
    extra_groups: list[int]


def postgres_user() -> AsUser:
    """Who runs Postgres: under root an unprivileged user, since it refuses root."""
    if os.geteuid() != 0:
        return {}
    home = data_folder().parent
    user = pwd.getpwuid(home.stat().st_uid) if home.exists() and home.stat().st_uid else pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def postgres_command(progress: Progress) -> list[str]:
    """The command that runs the embedded Postgres. It is installed, and its data folder made, if need be."""
    programs, user = binaries(progress), postgres_user()
    folder("postgres")
    if user:
        _admit(user, programs)
    if not data_folder().exists():
        progress(None, "creating the database")
        _initdb(programs, user)
    options = POSTGRES_SETTINGS | {"port": str(embedded_port("postgres"))}
    return [
        str(programs / "postgres"),
        "-D",
        str(data_folder()),
        *(f"--{key}={value}" for key, value in options.items()),
    ]


def _admit(user: AsUser, programs: Path) -> None:
    """Let Postgres's user pass through the lab's own two folders. The folders above them are not ours to change."""
    home = data_folder().parent
    for path in [home, *home.rglob("*")] if home.stat().st_uid != user["user"] else ():
        os.lchown(path, user["user"], user["group"])
    for name, root, target in (("HOME", settings().home, home), ("CACHE", settings().cache, programs / "postgres")):
        root.chmod(root.stat().st_mode | 0o011)
        if subprocess.run(["/bin/sh", "-c", 'test -x "$0"', target], cwd="/", check=False, **user).returncode:
            raise HumorError(
                f"Postgres cannot run as root, and its unprivileged user cannot reach {root}. Set HUMOR_{name} to a "
                "folder whose parents anyone may enter, or run as another user."
            )


def _initdb(programs: Path, user: AsUser) -> None:
    draft, password = data_folder().with_name("draft"), data_folder().with_name("password")
    shutil.rmtree(draft, ignore_errors=True)
    password.write_text(secret("postgres"))
    if user:
        os.chown(password, user["user"], user["group"])
    locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    login = ["--username=humor", f"--pwfile={password}", "--auth=scram-sha-256"]
    command = [str(programs / "initdb"), str(draft), *login, *locale]
    done = subprocess.run(command, cwd="/", capture_output=True, text=True, check=False, **user)
    password.unlink()
    if done.returncode:
        raise HumorError(f"The database could not be created: {done.stderr.strip()}")
    draft.rename(data_folder())


def create_database() -> None:
    """Create the lab's database if it is new. Raises psycopg's OperationalError until the server answers."""
    with connect(database_url(), dbname="postgres", autocommit=True) as connection:
        if not connection.execute("select from pg_database where datname = 'humor'").rowcount:
            connection.execute("create database humor")


def valkey_command(progress: Progress) -> list[str]:
    """The command that runs the embedded Valkey. It keeps nothing on disk, since its messages only wake workers."""
    config = folder("secrets") / "valkey.conf"
    config.write_text(f'bind 127.0.0.1\nport {embedded_port("valkey")}\nrequirepass {secret("valkey")}\nsave ""\n')
    return [str(binaries(progress) / "valkey-server"), str(config)]
