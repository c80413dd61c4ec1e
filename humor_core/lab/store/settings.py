"""The settings, which come from HUMOR_* variables, and the secrets that a lab makes for itself."""

import json
import os
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import AfterValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from humor_core.base.errors import HumorError
from humor_core.base.platforms import require_unix
from humor_core.lab.store import urls


def _default_folder(kind: str) -> Path:
    # Postgres refuses to run as root, and no other user can enter root's home.
    if os.geteuid() == 0:
        return Path({"data": "/var/lib", "cache": "/var/cache"}[kind], "humor-lab")
    return {"data": platformdirs.user_data_path, "cache": platformdirs.user_cache_path}[kind]("humor-lab")


Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
PostgresUrl = Annotated[str, Field(pattern=r"^postgres(ql)?(\+\w+)?://"), AfterValidator(urls.postgres)]
RedisUrl = Annotated[str, Field(pattern=r"^rediss?://"), AfterValidator(urls.redis)]


class Settings(BaseSettings):
    """Each field is set by the variable of its name in capitals, after HUMOR_."""

    model_config = SettingsConfigDict(env_prefix="HUMOR_", env_ignore_empty=True)

    home: Folder = Field(default_factory=lambda: _default_folder("data"))
    cache: Folder = Field(default_factory=lambda: _default_folder("cache"))
    database_url: PostgresUrl | None = None
    redis_url: RedisUrl | None = None
    console_url: PostgresUrl | None = None
    reader_password: str | None = None
    storage_url: str | None = None
    mirror_url: str | None = None
    token: str | None = None
    lease_seconds: float = Field(30, ge=1)
    stall_seconds: float = Field(7200, ge=1)
    checkpoint_seconds: float = Field(180, ge=0)
    upload_megabytes: float = Field(5000, gt=0)
    query_seconds: float = Field(10, gt=0)
    export_seconds: float = Field(600, gt=0)
    prompt_url: str | None = Field(None, pattern=r"^https?://\S+$")
    prompt_key: SecretStr | None = None
    prompt_seconds: float = Field(60, gt=0)
    prompt_retries: int = Field(6, ge=0, le=100)
    prompt_concurrency: int = Field(4, ge=1, le=256)

    @field_validator("prompt_key")
    @classmethod
    def _fit_for_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("It must be one line of ASCII characters")
        return SecretStr(text) if text else None

    @field_validator("storage_url")
    @classmethod
    def _absolute_url(cls, url: str | None) -> str | None:
        return url if url is None or "://" in url else str(Path(url).expanduser().resolve())


@cache
def settings() -> Settings:
    """This process's settings, which are read from the environment once."""
    require_unix()
    try:
        return Settings()
    except ValidationError as error:
        problems = [
            f"HUMOR_{str(problem['loc'][0]).upper()}: {problem['msg'].removeprefix('Value error, ')}."
            for problem in error.errors()
        ]
        raise HumorError("\n".join(problems)) from None  # pydantic's own message quotes the value, with its password


def folder(name: str) -> Path:
    """A private folder in the lab's home."""
    path = settings().home / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise HumorError(
            f"{path} cannot be made ({error.strerror}). Set HUMOR_HOME to a folder of your own."
        ) from error
    return path


def secret(name: str) -> str:
    """The lab's secret of this name, which is made on first use. Of two processes that try at once, one wins."""
    path = folder("secrets") / name
    if not path.exists():
        draft = path.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_text(secrets.token_hex(20))
        with suppress(FileExistsError):
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_text()


def token() -> str:
    """The token that opens the lab's pages and API."""
    return settings().token or secret("token")


def read_json(path: Path) -> Any:
    """A JSON file's content. It is empty if the file is not there, or was cut short by a power failure."""
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        return {}


def write_json(path: Path, content: object) -> None:
    """Replace a JSON file in one step, so that no reader sees half of it."""
    draft = path.with_suffix(f".{os.getpid()}.draft")
    draft.write_text(json.dumps(content))
    draft.replace(path)


def embedded_port(server: str) -> int:
    """The port that the launcher chose for "postgres" or "valkey", or 0 if it has never run."""
    return read_json(folder("run") / "ports.json").get(server, 0)


def database_url() -> str:
    """The URL that the operator has set, or else that of the embedded Postgres."""
    return (
        settings().database_url
        or f"postgresql://humor:{secret('postgres')}@127.0.0.1:{embedded_port('postgres')}/humor"
    )


def redis_url() -> str:
    """The URL that the operator has set, or else that of the embedded Valkey."""
    return settings().redis_url or f"redis://:{secret('valkey')}@127.0.0.1:{embedded_port('valkey')}/0"
