"""CloudFront before an internal balancer. It never caches a page, since no purge could reach it there."""

from pathlib import Path

import aws_cdk as cdk
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_cloudfront as cloudfront
from aws_cdk import aws_cloudfront_origins as origins
from aws_cdk import aws_elasticloadbalancingv2 as elb
from constructs import Construct

from tidegate.config import Site
from tidegate.project.lock.own_code import is_bedrock
from tidegate.stacks.firewall import global_acl_arn
from tidegate.stacks.host_names import certificate_arn
from tidegate.stacks.nag import accept

# Only where nginx serves files from disk. Elsewhere, /me.png may be the app's answer to one user.
STATIC_PATHS = {
    "wordpress": (
        "/wp-content/uploads/*",
        *(f"/wp-content/*.{kind}" for kind in ("css", "js", "woff2", "svg", "png", "jpg", "webp")),
        *(f"/wp-includes/*.{kind}" for kind in ("css", "js")),
    ),
    "bedrock": (
        "/app/uploads/*",
        *(f"/app/*.{kind}" for kind in ("css", "js", "woff2", "svg", "png", "jpg", "webp")),
        *(f"/wp/wp-includes/*.{kind}" for kind in ("css", "js")),
    ),
    "gunicorn": ("/uploads/*", "/static/*"),
    "php": ("/uploads/*",),
    "httpd": ("/uploads/*",),
}
# Short, so that a release's changed files show soon.
UNMARKED_LIFETIME = cdk.Duration.minutes(1)
# CloudFront would keep each of these for ten seconds, whatever its headers say.
CACHED_ERRORS = (404, 405, 414, 500, 501, 502, 503, 504)
HTTPS_ONLY = cloudfront.ViewerProtocolPolicy.REDIRECT_TO_HTTPS


def add_distribution(
    scope: Construct, balancer: elb.ApplicationLoadBalancer, site: Site, site_dir: Path
) -> cloudfront.Distribution:
    stack, domain = cdk.Stack.of(scope), site.domain
    origin = origins.VpcOrigin.with_application_load_balancer(
        balancer,
        # The name is unique in an account, across regions.
        vpc_origin_name=f"{stack.stack_name}-{stack.region}",
        protocol_policy=cloudfront.OriginProtocolPolicy.HTTP_ONLY,
        read_timeout=cdk.Duration.seconds(site.timeouts.balancer),
        keepalive_timeout=cdk.Duration.seconds(site.timeouts.cloudfront_keepalive),
        # With more, it sends a GET again each time that it tires of waiting.
        connection_attempts=1,
    )
    certificate = None
    if domain:
        certificate = acm.Certificate.from_certificate_arn(scope, "Viewers", certificate_arn(scope, domain))
    uncached = [
        cloudfront.ErrorResponse(http_status=code, ttl=cdk.Duration.seconds(0)) for code in CACHED_ERRORS
    ]
    distribution = cloudfront.Distribution(
        scope,
        "Distribution",
        comment=stack.stack_name,
        http_version=cloudfront.HttpVersion.HTTP2_AND_3,
        domain_names=list(domain.names) if domain else None,
        certificate=certificate,
        minimum_protocol_version=cloudfront.SecurityPolicyProtocol.TLS_V1_2_2021 if domain else None,
        web_acl_id=global_acl_arn(scope, site.waf) if site.waf.enabled else None,
        error_responses=uncached if domain else None,
        default_behavior=cloudfront.BehaviorOptions(
            origin=origin,
            viewer_protocol_policy=HTTPS_ONLY,
            allowed_methods=cloudfront.AllowedMethods.ALLOW_ALL,
            cache_policy=cloudfront.CachePolicy.CACHING_DISABLED,
            origin_request_policy=cloudfront.OriginRequestPolicy.ALL_VIEWER_AND_CLOUDFRONT_2022,
        ),
    )
    if domain:
        files = _file_policy(scope)
        layout = "bedrock" if site.app == "wordpress" and is_bedrock(site_dir) else site.app
        for path in dict.fromkeys([*STATIC_PATHS[layout], *domain.static_paths]):
            distribution.add_behavior(path, origin, viewer_protocol_policy=HTTPS_ONLY, cache_policy=files)
    else:
        accept(distribution, "CloudFront fixes the TLS policy of its own certificate.", "CFR4")
    if not site.waf.enabled:
        accept(distribution, "A web ACL is a monthly cost; waf.enabled turns it on.", "CFR2")
    accept(distribution, "A public site is open to every country.", "CFR1")
    accept(distribution, "Nodes log every request that reaches them to CloudWatch.", "CFR3")
    return distribution


def _file_policy(scope: Construct) -> cloudfront.CachePolicy:
    """The origin gets only what is in this key. With no cookie or login, it has no private reply to give."""
    return cloudfront.CachePolicy(
        scope,
        "Files",
        min_ttl=cdk.Duration.seconds(0),  # Any more would override no-store and private.
        default_ttl=UNMARKED_LIFETIME,
        max_ttl=cdk.Duration.days(365),
        cookie_behavior=cloudfront.CacheCookieBehavior.none(),
        header_behavior=cloudfront.CacheHeaderBehavior.allow_list("Host"),
        query_string_behavior=cloudfront.CacheQueryStringBehavior.all(),
        enable_accept_encoding_gzip=True,
        enable_accept_encoding_brotli=True,
    )
