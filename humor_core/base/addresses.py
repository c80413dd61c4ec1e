"""Web addresses that hold a login. HTTP libraries log the addresses that they call, so the login travels apart."""

from urllib.parse import unquote, urlsplit


def split_login(url: str) -> tuple[str, tuple[str, str] | None]:
    """The address without its login, and the user's name and password if it had them."""
    parts = urlsplit(url)
    if not (parts.username or parts.password):
        return url, None
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return bare, (unquote(parts.username or ""), unquote(parts.password or ""))
