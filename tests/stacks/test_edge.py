import pytest

from tests.support.edge import ALL_VIEWER_AND_CLOUDFRONT_HEADERS, CACHING_DISABLED


def listeners(assembly):
    return {listener["Port"]: listener for listener in assembly.web.all("ElasticLoadBalancingV2::Listener")}


def test_without_a_domain_cloudfront_gives_https_and_caches_no_page(default):
    distribution = default.web.only("CloudFront::Distribution")["DistributionConfig"]
    behaviour = distribution["DefaultCacheBehavior"]
    assert behaviour["ViewerProtocolPolicy"] == "redirect-to-https"
    assert behaviour["CachePolicyId"] == CACHING_DISABLED
    assert behaviour["OriginRequestPolicyId"] == ALL_VIEWER_AND_CLOUDFRONT_HEADERS
    assert "POST" in behaviour["AllowedMethods"]
    assert ["VpcOriginConfig" in origin for origin in distribution["Origins"]] == [True, True]


def test_without_a_domain_plain_http_stays_inside_the_vpc(default):
    balancer = default.resolve(default.web.only("ElasticLoadBalancingV2::LoadBalancer"))
    assert balancer["Scheme"] == "internal"
    assert all("Data" in subnet for subnet in balancer["Subnets"])
    origin = default.web.only("CloudFront::VpcOrigin")["VpcOriginEndpointConfig"]
    assert (origin["OriginProtocolPolicy"], list(listeners(default))) == ("http-only", [80])


def test_the_internal_balancer_admits_cloudfronts_addresses_which_are_not_the_vpcs(default):
    (rule,) = default.web.properties("WebEdgeInternalBalancerSecurityGroup")["SecurityGroupIngress"]
    assert (rule["CidrIp"], rule["FromPort"], rule["ToPort"]) == ("0.0.0.0/0", 80, 80)


@pytest.mark.parametrize("site", ["released", "tuned"])
def test_with_a_domain_plain_http_only_redirects(request, site):
    assembly = request.getfixturevalue(site)
    (redirect,), (forward,) = (listeners(assembly)[port]["DefaultActions"] for port in (80, 443))
    assert redirect["RedirectConfig"] == {"Port": "443", "Protocol": "HTTPS", "StatusCode": "HTTP_301"}
    assert forward["Type"] == "forward"
    assert "TLS13-1-2" in listeners(assembly)[443]["SslPolicy"]
    assert not assembly.web.all("CloudFront::Distribution")


def test_a_hosted_zone_gets_the_record_and_validates_the_certificate(tuned):
    record = tuned.web.only("Route53::RecordSet")
    assert (record["Name"], record["HostedZoneId"]) == ("shop.example.com.", "Z0123456789ABC")
    assert tuned.web.only("CertificateManager::Certificate")["DomainValidationOptions"] == [
        {"DomainName": "shop.example.com", "HostedZoneId": "Z0123456789ABC"}
    ]


def test_with_their_own_certificate_users_are_told_where_to_point_their_name(released):
    assert listeners(released)[443]["Certificates"][0]["CertificateArn"].endswith("certificate/abc")
    assert not released.web.all("CertificateManager::Certificate") + released.web.all("Route53::RecordSet")
    assert released.resolve(released.web["Outputs"]["DnsTarget"]["Value"]).endswith(".DNSName")


def test_gaining_a_domain_never_hands_one_target_group_to_two_balancers(default, released):
    before, after = (each.web.of_type("ElasticLoadBalancingV2::TargetGroup") for each in (default, released))
    assert before.keys().isdisjoint(after)
