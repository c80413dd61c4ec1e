import pytest
import trustme
from kombu.exceptions import OperationalError

from humor_core.base.errors import HumorError
from humor_core.lab.jobs import broker
from humor_core.lab.stack.processes import free_port
from humor_core.lab.store import urls
from tests import managed
from tests.labs import Lab


@pytest.fixture(scope="module")
def tls(new_lab):
    with managed.tls_redis() as server:
        yield server


@pytest.fixture
def point_at(monkeypatch):
    """Makes both of this process's clients anew, for a URL as the operator wrote it."""

    def point(url):
        monkeypatch.setattr(broker, "redis_url", lambda: urls.redis(url))
        monkeypatch.setattr(broker, "broker", broker.broker.__wrapped__)
        monkeypatch.setattr(broker, "_problems", broker._problems.__wrapped__)

    return point


def connect_as_celery():
    with broker.celery_app.__wrapped__().connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)


def test_a_private_authority_is_trusted_when_it_is_named(tls, point_at):
    point_at("rediss://:secret@127.0.0.1:{}/0?ssl_ca_certs={}".format(*tls))
    connect_as_celery()
    assert broker.problems() == []


@pytest.mark.parametrize("mistake", ["no authority", "another authority", "another name"])
def test_a_wrong_certificate_is_refused_by_both_clients(tls, point_at, tmp_path, mistake):
    port, authority = tls
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    address = {
        "no authority": f"127.0.0.1:{port}/0",
        "another authority": f"127.0.0.1:{port}/0?ssl_ca_certs={tmp_path}/other.pem",
        "another name": f"localhost:{port}/0?ssl_ca_certs={authority}",
    }[mistake]
    point_at(f"rediss://:secret@{address}")
    with pytest.raises(HumorError, match="certificate is refused"):
        broker.refuse_wrong_settings()
    with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
        connect_as_celery()


def test_a_lab_does_not_start_on_a_refused_certificate(lab, tls):
    with (
        lab.spare_servers() as servers,
        Lab(**servers | {"redis_url": f"rediss://:secret@127.0.0.1:{tls[0]}"}) as other,
    ):
        assert "certificate is refused" in other.humor("up", "--detach", status=1).stderr


def test_a_broker_that_is_away_is_shown_on_the_home_page(lab, point_at):
    from webapp.app import create_app

    point_at(f"redis://127.0.0.1:{free_port()}/0")
    broker.refuse_wrong_settings()  # it may come back
    page = create_app().test_client().get("/", headers={"Authorization": f"Bearer {lab.token}"})
    assert "Redis cannot be reached" in page.text
