"""A domain's names: their certificate, their records, and the redirects from all but one."""

import hashlib
from collections.abc import Sequence

import aws_cdk as cdk
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_elasticloadbalancingv2 as elb
from aws_cdk import aws_route53 as route53
from aws_cdk.aws_route53_targets import CloudFrontTarget
from constructs import Construct

from tidegate.config.domain import Domain
from tidegate.stacks.regions import made_globally


def certificate_arn(scope: Construct, domain: Domain, *, for_cloudfront: bool) -> str:
    if domain.certificate_arn:
        return domain.certificate_arn
    if for_cloudfront:
        return made_globally(
            scope, "CertificateArn", lambda place: _certificate(place, domain, is_apart=place is not scope)
        )
    return _certificate(scope, domain, is_apart=False)


def point_names(scope: Construct, domain: Domain, target: route53.IAliasRecordTarget, dns_name: str) -> None:
    alias = route53.RecordTarget.from_alias(target)
    for name in domain.names:
        # The ID follows the name and not the target: Route 53 refuses a new record beside the old one.
        id = f"Record{_suffix(domain, name)}"
        if zone := _zone(scope, f"{id}Zone", domain, name):
            route53.ARecord(scope, id, zone=zone, target=alias)
            if isinstance(target, CloudFrontTarget):  # The balancer has no IPv6 address.
                route53.AaaaRecord(scope, f"{id}Ipv6", zone=zone, target=alias)
    if elsewhere := [name for name in domain.names if not domain.zone_of(name)]:
        description = f"Point {', '.join(elsewhere)} here"
        cdk.CfnOutput(cdk.Stack.of(scope), "DnsTarget", value=dns_name, description=description)


def redirect_hosts(listener: elb.ApplicationListener, hosts: Sequence[str], to: str) -> None:
    # The ID follows the priority, since a listener refuses a new rule at one that is still taken.
    for priority, host in enumerate(hosts, start=1):
        listener.add_action(
            f"Redirect{priority}",
            priority=priority,
            conditions=[elb.ListenerCondition.host_headers([host])],
            action=elb.ListenerAction.redirect(
                protocol="HTTPS", port="443", host=to, path="/#{path}", query="#{query}", permanent=True
            ),
        )


def _certificate(place: Construct, domain: Domain, *, is_apart: bool) -> str:
    zones = {
        name: zone
        for name in domain.names
        if (zone := _zone(place, f"Zone{_suffix(domain, name)}", domain, name))
    }
    certificate = acm.Certificate(
        place,
        "Certificate",
        domain_name=domain.name,
        subject_alternative_names=list(domain.redirect_from) or None,
        validation=acm.CertificateValidation.from_dns_multi_zone(zones),
    )
    if is_apart:
        # A new name replaces it while the web stack, which is deployed next, still uses the old one.
        resource = certificate.node.default_child
        assert isinstance(resource, cdk.CfnResource)
        resource.cfn_options.update_replace_policy = cdk.CfnDeletionPolicy.RETAIN
        resource.cfn_options.deletion_policy = cdk.CfnDeletionPolicy.DELETE
    return certificate.certificate_arn


def _zone(scope: Construct, id: str, domain: Domain, name: str) -> route53.IHostedZone | None:
    if not (zone_id := domain.zone_of(name)):
        return None
    # Only the ID reaches the template, so the zone may well be a parent of this name.
    return route53.HostedZone.from_hosted_zone_attributes(scope, id, hosted_zone_id=zone_id, zone_name=name)


def _suffix(domain: Domain, name: str) -> str:
    return "" if name == domain.name else hashlib.sha256(name.encode()).hexdigest()[:8]
