"""The timeouts on a request's way."""

import math
from dataclasses import dataclass

DEFAULT_REQUEST_SECONDS = 90
# The longest that a request waits at the gate before the app starts on it.
GATE_WAIT_SECONDS = 20
# CloudFront's default quota for an origin's response timeout.
CLOUDFRONT_MAX_SECONDS = 120


@dataclass(frozen=True)
class Timeouts:
    """Every timeout on a request's way, in seconds, from the config's request_seconds."""

    request: int

    @property
    def app(self) -> int:
        """How long a proxy on the node waits. php-fpm looks for overdue workers only three times a period."""
        return math.ceil(self.request * 4 / 3) + 2

    @property
    def balancer(self) -> int:
        """Its idle timeout, a leaving node's drain, and CloudFront's wait for a response.

        It also times slow clients, so it never falls below AWS's default.
        """
        return max(60, GATE_WAIT_SECONDS + self.request + 5)

    # The side that sends requests must be the one to close an idle connection, or there are stray 502s.
    @property
    def cloudfront_keepalive(self) -> int:
        return self.balancer - 5

    @property
    def node_keepalive(self) -> int:
        return self.balancer + 15


@dataclass(frozen=True)
class HealthCheck:
    """The load balancer's, in seconds and in checks."""

    interval: int
    timeout: int
    passes: int
    failures: int


# AWS's shortest interval. Two failures are allowed too, but a failed check also gets a node replaced, and
# with three a node survives a pause or a restart of under ten seconds.
HEALTH_CHECK = HealthCheck(interval=5, timeout=4, passes=2, failures=3)
