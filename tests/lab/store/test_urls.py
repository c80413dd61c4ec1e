import pytest
from kombu import Connection
from psycopg.conninfo import conninfo_to_dict
from redis.connection import parse_url

from humor_core.base.errors import HumorError
from humor_core.lab.store import urls
from humor_core.lab.store.settings import settings


@pytest.mark.parametrize("query", ["", "?ssl_cert_reqs=CERT_REQUIRED", "?ssl_cert_reqs=required"])
def test_both_redis_clients_verify_however_it_is_spelled(query):
    url = urls.redis(f"rediss://:secret@cache.example/0{query}")
    assert urls.redis(url) == url
    assert Connection(url).ssl == {"ssl_cert_reqs": 2, "ssl_check_hostname": True}
    assert (parse_url(url)["ssl_cert_reqs"], parse_url(url)["ssl_check_hostname"]) == ("required", True)


@pytest.mark.parametrize("options", ["-c work_mem=7MB", "-c%20work_mem%3D7MB"])
def test_postgres_options_may_have_spaces(options):
    url = urls.postgres(f"postgresql+psycopg://me:secret@db.example/humor?options={options}&sslmode=require")
    assert conninfo_to_dict(url)["options"] == "-c work_mem=7MB"
    assert urls.postgres(url) == url


@pytest.mark.parametrize(
    ("name", "url", "message"),
    [
        ("REDIS", "rediss://:secret@cache.example/0?ssl_cert_reqs=always", "required, optional or none"),
        ("REDIS", "rediss://:secret@cache.example/0?ssl_ca_certs=/no/such.pem", "/no/such.pem, which is not there"),
        ("REDIS", "rediss://:secret@cache.example/0?ssl_ca_cert=x", "no option ssl_ca_cert"),
        ("REDIS", "redis://:secret@cache.example/0?ssl_cert_reqs=required", "rediss://"),
        ("REDIS", "redis://:secret/x@cache.example/0", "percent code"),
        ("REDIS", "redis://:secret@cache.example/humor", "PORT/NUMBER"),
        ("DATABASE", "postgresql://me:secret@db.example/humor?pgbouncer=true", 'no connection option "pgbouncer"'),
        ("DATABASE", "postgresql://me:secret%zz@db.example/humor", "percent code"),
        ("DATABASE", "postgresql://me:secret@db.example:port/humor", "host or port"),
    ],
)
def test_a_wrong_url_is_refused_as_the_settings_load_without_its_password(monkeypatch, name, url, message):
    monkeypatch.setenv(f"HUMOR_{name}_URL", url)
    with pytest.raises(HumorError, match=f"HUMOR_{name}_URL: .*{message}") as refusal:
        settings.__wrapped__()
    assert "secret" not in str(refusal.value)
