"""Connects to a server through a vendor's SDK and any proxy, so that each key goes only to its own endpoint."""

import errno
import ipaddress
import json
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from debate.models import quoting
from debate.models.chat import Misconfigured, Stop
from debate.models.providers import Endpoint

CONNECT_SECONDS = 5
IDLE_SECONDS_BEFORE_PROBES = 60
# The pool has no limit, because --concurrency limits the connections. Many servers close an idle connection after five
# seconds, perhaps just as a call goes out on it, so we drop it after four.
POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=4)
PROXY_WANTS_PASSWORD = 407


class Proxy(NamedTuple):
    """Holds a proxy's address and the environment variable that named it."""

    variable: str
    url: str

    def __str__(self) -> str:
        """Names the proxy without its user name and password."""
        return f"{re.sub(r'://.*@', '://', self.url)} ({self.variable})"


class Incoming(NamedTuple):
    """Holds the content type and the streamed body of a response."""

    content_type: str
    chunks: AsyncIterator[bytes]


class Refusal(NamedTuple):
    """Holds a response that has an error status."""

    status: int
    body: object
    headers: Any


class Connection:
    """Sends requests to one address. It never retries, because the caller does that and books each attempt.

    OpenAI's and Anthropic's SDKs have the same errors and the same `post`, so one class serves for both.
    """

    def __init__(self, endpoint: Endpoint, url: str, timeout: float) -> None:
        self.url, self.proxy = url, proxy_for(url)
        key = key_of(endpoint) or "none"
        self.sdk = sdk_of(endpoint)
        self.errors: tuple[type[Exception], ...] = (self.sdk.APIError, httpx2.HTTPError)
        self.timeouts: tuple[type[Exception], ...] = (self.sdk.APITimeoutError, httpx2.TimeoutException)
        headers = self.headers_for(endpoint, key)
        common = {
            "api_key": key,
            "max_retries": 0,
            "timeout": httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
            "default_headers": headers,
            "http_client": http_client(self.proxy, url, [*headers, "x-api-key"]),
        }
        if endpoint.api == "messages":
            self.client = self.sdk.AsyncAnthropic(base_url=url.removesuffix("/v1"), **common)
        else:
            self.client = self.sdk.AsyncOpenAI(base_url=url, admin_api_key="", **common)

    def headers_for(self, endpoint: Endpoint, key: str) -> dict[str, Any]:
        """Returns the provider's own custom headers, and switches off those that the SDK would add for its vendor."""
        has_usual_key = endpoint.key_env == endpoint.row.key_env
        unwanted = list(custom_headers(self.sdk.__name__))
        if not (endpoint.provider == "openai" and has_usual_key):
            unwanted += ["OpenAI-Organization", "OpenAI-Project"]
        wanted = custom_headers(endpoint.provider) if has_usual_key or endpoint.is_at_providers_address else {}
        for name, value in wanted.items():
            if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
                variable = f"{endpoint.provider.upper()}_CUSTOM_HEADERS"
                raise Misconfigured(f"{variable} must hold one `Name: value` on each line, in ASCII.")
        # A custom Authorization header may replace the provider's usual key, but not a named model's own key.
        given = [name for name in wanted if name.lower() == "authorization"]
        if not (given and has_usual_key):
            wanted = {name: wanted[name] for name in wanted if name not in given} | {"Authorization": f"Bearer {key}"}
        return dict.fromkeys(unwanted, self.sdk.Omit()) | wanted

    @asynccontextmanager
    async def post(self, path: str, body: dict[str, Any]) -> AsyncIterator[Incoming]:
        content = json.dumps(body).encode()  # the SDKs' own encoder fails on half of a surrogate pair
        response = await self.client.post(path, content=content, cast_to=httpx2.Response, stream=True)
        async with aclosing(response):
            yield Incoming(response.headers.get("content-type", ""), response.aiter_bytes())

    async def get(self, url: str) -> Any:
        """Returns the JSON at an address of the same server."""
        return await self.client.get(url, cast_to=object)

    def refusal(self, error: Any) -> Refusal | None:
        if not isinstance(error, self.sdk.APIStatusError):
            return None
        return Refusal(error.status_code, error.body, error.response.headers)

    def is_unconnected(self, error: Exception) -> bool:
        """Says whether the error came before anything was sent, so that nothing is billed."""
        return isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)

    def obstacle(self, error: Exception) -> Stop | None:
        """Returns a Stop if the error is one that no retry can fix, such as an untrusted certificate."""
        chain, refusal = list(causes(error)), self.refusal(error)
        if any(getattr(cause, "errno", None) in (errno.EMFILE, errno.ENFILE) for cause in chain):
            return Stop(
                "This process may open no more files or connections. Lower --concurrency, or raise `ulimit -n`."
            )
        if (refusal and refusal.status == PROXY_WANTS_PASSWORD) or proxy_answer(error).startswith("407"):
            return Misconfigured(
                f"The proxy {self.proxy or 'on the way to ' + self.url} needs a valid user name and password "
                "(HTTP 407). Give them in its address, as in http://USER:PASSWORD@HOST:PORT."
            )
        for cause in chain:
            if isinstance(cause, ssl.SSLCertVerificationError):
                whose = f"{self.url} or of the proxy {self.proxy}" if self.proxy else self.url
                return Misconfigured(
                    f"The certificate of {whose} is not trusted ({getattr(cause, 'verify_message', cause)}). "
                    "If your network or server has its own certificate authority, name its file in SSL_CERT_FILE."
                )
        return None

    def unreachable(self, error: Exception, places: str) -> Stop:
        """Returns the Stop for a connection that could not be made.

        It says whether the proxy, TLS or the server failed.
        """
        if answer := proxy_answer(error):
            return Stop(f"The proxy {self.proxy} does not connect to {places} ({answer}). Check it, or set NO_PROXY.")
        through = f" through the proxy {self.proxy}" if self.proxy else ""
        for cause in causes(error):
            if isinstance(cause, ssl.SSLError) and (reason := getattr(cause, "reason", None)):
                return Stop(
                    f"No secure connection to {places}{through} can be made ({reason}). Check that it is https."
                )
        if self.proxy:
            return Stop(f"Nothing answers{through} on the way to {places}. Check the proxy, or set NO_PROXY.")
        return Stop(f"Nothing answers at {places}. Start the server or correct the address, and run again.")

    async def close(self) -> None:
        await self.client.close()


def key_of(endpoint: Endpoint) -> str:
    """Reads the endpoint's key from the environment. Raises Misconfigured if it is malformed, or needed and missing."""
    key = os.environ.get(endpoint.key_env or "", "").strip()
    is_named = endpoint.key_env != endpoint.row.key_env
    if endpoint.key_env and not key and (is_named or (endpoint.row.needs_key and endpoint.url == endpoint.row.url)):
        raise Misconfigured(f"Set {endpoint.key_env} to your key for {endpoint.spec}.")
    if not (key.isascii() and key.isprintable()):
        raise Misconfigured(f"{endpoint.key_env} holds characters that no key has; copy it again.")
    return key


def custom_headers(provider: str) -> dict[str, str]:
    """Reads a variable such as ANTHROPIC_CUSTOM_HEADERS in the way that the SDKs do."""
    lines = (line.partition(":") for line in os.environ.get(f"{provider.upper()}_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def sdk_of(endpoint: Endpoint) -> Any:
    """Imports only the SDK that is used, because each takes a good part of a second."""
    if endpoint.api == "messages":
        import anthropic

        return anthropic
    import openai

    return openai


def http_client(proxy: Proxy | None, url: str, private_headers: list[str]) -> httpx2.AsyncClient:
    """Returns a client that follows redirects, but sends the private headers only to the server at `url`."""

    async def keep_private(request: httpx2.Request) -> None:
        home = httpx2.URL(url)
        if (request.url.scheme, request.url.host, request.url.port) != (home.scheme, home.host, home.port):
            for name in private_headers:
                request.headers.pop(name, None)

    # Without keep-alive probes, routers drop a connection that is silent for minutes while a model thinks.
    probes = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
    if hasattr(socket, "TCP_KEEPIDLE"):
        probes.append((socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, IDLE_SECONDS_BEFORE_PROBES))
    try:
        transport = httpx2.AsyncHTTPTransport(proxy=proxy.url if proxy else None, limits=POOL, socket_options=probes)
    except ImportError:
        raise Misconfigured(
            f"The proxy {proxy} is a SOCKS proxy. Run `pip install socksio` to use it, or name an HTTP proxy."
        ) from None
    except (ValueError, httpx2.InvalidURL):
        raise Misconfigured(
            f"The proxy {proxy} cannot be used. Write it as http://HOST:PORT, or a SOCKS proxy as socks5://HOST:PORT."
        ) from None
    except OSError as error:
        raise Misconfigured(f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read ({error}).") from None
    return httpx2.AsyncClient(transport=transport, follow_redirects=True, event_hooks={"request": [keep_private]})


def proxy_for(url: str) -> Proxy | None:
    """Returns the proxy that the environment sets for this address, if any.

    By default httpx2 sets up every proxy in the environment, and fails on a SOCKS proxy even if it would not use it.
    """
    parts, proxies = urlsplit(url), getproxies()
    scheme = parts.scheme if proxies.get(parts.scheme) else "all"
    address, host = proxies.get(scheme), parts.hostname or ""
    if not address or proxy_bypass(parts.netloc):
        return None
    for entry in map(str.strip, proxies.get("no", "").split(",")):
        if entry in ("*", host, f"{parts.scheme}://{host}", f"{parts.scheme}://{parts.netloc}") or covers(entry, host):
            return None
    return Proxy(f"{scheme.upper()}_PROXY", address if "://" in address else f"http://{address}")


def covers(network: str, host: str) -> bool:
    """Says whether an entry of NO_PROXY such as 10.0.0.0/8 holds the host."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    return False


def proxy_answer(error: Exception) -> str:
    """Returns the status line with which a proxy refused to open a tunnel, or an empty string."""
    return quoting.quote(str(error.__cause__)) if isinstance(error.__cause__, httpx2.ProxyError) else ""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    if error is not None:
        yield error
        for cause in [*getattr(error, "exceptions", ()), error.__cause__ or error.__context__]:
            yield from causes(cause)
