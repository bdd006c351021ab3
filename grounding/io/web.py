"""Addresses that users give for HTTP. They may hold secrets, so no error repeats one."""

import urllib3


def is_web_address(url: str) -> bool:
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.host)


def cause_of(error: urllib3.exceptions.HTTPError) -> str:
    """In place of the error's own words, which have the address."""
    reason = getattr(error, "reason", None) or error
    if isinstance(reason, urllib3.exceptions.NewConnectionError):
        return "cannot be reached"
    if isinstance(reason, urllib3.exceptions.TimeoutError):
        return "gave no answer in time"
    if isinstance(reason, urllib3.exceptions.SSLError):
        return "has a certificate that is not trusted"
    return "broke off its answer"
