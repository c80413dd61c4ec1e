"""Checking the servers' URLs, and spelling them so that every client library reads them alike.

A message never quotes a URL, since it holds a password.
"""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, quote, urlencode, urlsplit

TLS_PATHS = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
TLS_OPTIONS = (*TLS_PATHS, "ssl_cert_reqs", "ssl_check_hostname", "ssl_ca_data", "ssl_password", "ssl_ciphers")
ESCAPE = "Write any of @ : / ? # % in a password with its percent code, such as %40"
_SWITCHES = {
    **dict.fromkeys(("true", "yes", "1"), "true"),
    **dict.fromkeys(("false", "no", "0"), "false"),
}


def postgres(url: str) -> str:
    """Check a Postgres URL, and spell it as libpq reads it: with no driver's name, and its options escaped."""
    from psycopg import ProgrammingError  # slow to import, and needed only with an outside server
    from psycopg.conninfo import conninfo_to_dict

    address, mark, query = url.partition("://")[2].rpartition("?")
    if mark and "@" not in query.partition("=")[0]:  # else that "?" is in the password
        parts = (part.partition("=") for part in query.split("&"))
        query = "&".join(key + sign + value.replace(" ", "%20").replace("=", "%3D") for key, sign, value in parts)
    url = f"postgresql://{address}{mark}{query}"
    try:
        login = conninfo_to_dict(url)
    except (ProgrammingError, UnicodeError) as error:
        if unknown := re.search(r'invalid URI query parameter: ("\w+")', str(error)):
            raise ValueError(f"Postgres has no connection option {unknown[1]}") from None
        raise ValueError(f"It is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. {ESCAPE}") from None
    # A host that starts with "@" is an abstract socket. Further on, it is the rest of a password.
    if not re.fullmatch(r"[\d,]*", str(login.get("port", ""))) or "@" in str(login.get("host", ""))[1:]:
        raise ValueError(f"Its host or port cannot be read. {ESCAPE}")
    return url


def redis(url: str) -> str:
    """Check a Redis URL, and spell it so that redis-py and Celery read it alike.

    Under TLS the certificate and its name are verified, unless the URL says otherwise.
    """
    parts = _split_redis(url)
    options = dict(parse_qsl(parts.query))
    tls = [key for key in options if key.startswith("ssl_")]
    if parts.scheme == "redis":
        if tls:
            raise ValueError(f"{tls[0]} needs TLS, so begin the URL with rediss://")
        return url
    if unknown := [key for key in tls if key not in TLS_OPTIONS]:
        raise ValueError(f"There is no option {unknown[0]}. Choose from: {', '.join(TLS_OPTIONS)}")
    needed = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if needed not in ("required", "optional", "none"):
        raise ValueError("ssl_cert_reqs must be required, optional or none")
    by_default = "false" if needed == "none" else "true"
    if not (checks_name := _SWITCHES.get(options.get("ssl_check_hostname", by_default).lower())):
        raise ValueError("ssl_check_hostname must be true or false")
    options |= {"ssl_cert_reqs": needed, "ssl_check_hostname": checks_name}
    for key in options.keys() & TLS_PATHS:
        path = Path(options[key]).expanduser().absolute()  # the lab's processes run in another folder
        if not path.exists():
            raise ValueError(f"{key} names {path}, which is not there")
        options[key] = str(path)
    return parts._replace(query=urlencode(options, quote_via=quote)).geturl()


def _split_redis(url: str) -> SplitResult:
    with suppress(ValueError):  # the port is not a number
        parts = urlsplit(url)
        if parts.port != 0 and not parts.fragment and re.fullmatch(r"/?\d*", parts.path):
            return parts
    raise ValueError(f"It is not of the form redis://:PASSWORD@HOST:PORT/NUMBER, or rediss:// for TLS. {ESCAPE}")
