"""Requests to S3: who makes them, which failures are tried again, and what the others become."""

import errno
import os
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
import tenacity
import urllib3
from boto3.exceptions import Boto3Error
from botocore import exceptions
from botocore.config import Config

from factory.errors import AccessError

AT_ONCE = 16
PATIENCE_SECONDS = 120.0  # botocore's own retries end sooner, and cover neither bodies nor whole uploads
FEWEST_ATTEMPTS = 3  # since one large transfer can outlast all patience
_PASSING = {"RequestTimeout", "ConditionalRequestConflict", "BadDigest", "IncompleteBody", "NoSuchUpload"}
_BROKEN_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.CredentialRetrievalError,
    exceptions.FlexibleChecksumError,
    urllib3.exceptions.SSLError,  # which botocore lets through in the middle of a body
)


class Changed(OSError):
    """The object is not the one that the request's condition named."""


def request[Result](where: object, send: Callable[[Any], Result]) -> Result:
    """What `send` makes of a client. It is called again while the store is busy or down."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_passing),
        wait=tenacity.wait_random_exponential(0.1, max=4),
        stop=tenacity.stop_after_delay(PATIENCE_SECONDS) & tenacity.stop_after_attempt(FEWEST_ATTEMPTS),
        reraise=True,
    )
    try:
        return retrying(send, _client(os.getpid()))
    except (exceptions.BotoCoreError, exceptions.ClientError, Boto3Error, *_BROKEN_CONNECTION) as error:
        raise _explained(where, _unwrapped(error)) from None


@cache
def _client(process: int) -> Any:
    config = Config(
        retries={"mode": "standard", "total_max_attempts": 2},
        max_pool_connections=2 * AT_ONCE,
        connect_timeout=10,
        read_timeout=30,
    )
    session = botocore.session.get_session()
    # All the workers of a new node ask for its role at once, and botocore would ask only once.
    attempts = session.get_config_variable("metadata_service_num_attempts")
    session.set_config_variable("metadata_service_num_attempts", max(attempts, 5))
    client = boto3.Session(botocore_session=session).client("s3", config=config)
    if "@" in urlsplit(client.meta.endpoint_url).netloc:  # every connection error would print it
        raise AccessError("the S3 endpoint's address holds a password; give credentials the AWS way instead")
    return client


def _unwrapped(error: BaseException) -> BaseException:
    return error.__context__ if isinstance(error, Boto3Error) and error.__context__ else error


def _status(error: BaseException) -> tuple[int, str]:
    if not isinstance(error, exceptions.ClientError):
        return 0, ""
    response = error.response
    return response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0), response["Error"].get("Code", "")


def _is_passing(error: BaseException) -> bool:
    error = _unwrapped(error)
    status, code = _status(error)
    if isinstance(error, exceptions.SSLError) and "CERTIFICATE" in str(error):
        return False
    return (
        isinstance(error, _BROKEN_CONNECTION) or status in (408, 429, 500, 502, 503, 504) or code in _PASSING
    )


def _explained(where: object, error: BaseException) -> Exception:
    """The store's own message is left out, as it may quote a key or a signature."""
    status, code = _status(error)
    if _is_passing(error):
        return OSError(f"{where}: the store kept failing for {PATIENCE_SECONDS:.0f} s ({code or error})")
    if code == "NoSuchBucket":
        return AccessError(f"{where}: there is no such bucket; create it, or check the endpoint")
    if status == 404:
        return FileNotFoundError(errno.ENOENT, "No such object", str(where))
    if status == 412:
        return Changed(f"{where} changed while it was in use")
    if status in (401, 403):
        return AccessError(f"{where}: the store refuses access ({code}); check the credentials and policy")
    if status:
        return OSError(f"{where}: the store answered {status} {code}")
    return AccessError(f"{where}: {error}; check the AWS environment variables or profile")
