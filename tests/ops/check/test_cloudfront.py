import pytest

from tidegate.config import Site
from tidegate.ops.check.cloudfront import switch_warnings
from tidegate.ops.check.warnings import warnings

ARN = "arn:aws:acm:%s:111122223333:certificate/abc"


def site(request_seconds=90, **domain):
    domain = {"name": "a.com", "hosted_zone_id": "Z1"} | domain
    config = {
        "name": "blog",
        "app": "php",
        "production": False,
        "region": "eu-west-1",
        "request_seconds": request_seconds,
    }
    return Site.model_validate(config | {"domain": domain})


def test_cloudfront_is_the_default_with_a_domain(tmp_path):
    assert [site(**each).has_cloudfront for each in ({}, {"cloudfront": False})] == [True, False]
    assert not list(warnings(site(), tmp_path)) + list(warnings(site(cloudfront=False), tmp_path))


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"certificate_arn": ARN % "eu-west-1"}, "not in us-east-1"),
        ({"request_seconds": 96}, "request_seconds"),
        ({"certificate_arn": ARN % "us-east-1", "hosted_zone_id": None}, "DNS"),
        ({"certificate_arn": ARN % "us-east-1", "redirect_from": ["b.org"]}, "DNS"),
    ],
)
def test_a_site_that_cloudfront_would_break_keeps_its_balancer_and_is_told_why(tmp_path, config, reason):
    domain = {"name": "a.com", "hosted_zone_id": "Z1"} | config
    region = domain.get("certificate_arn", ARN % "eu-west-1").split(":")[3]
    top = {
        "name": "blog",
        "app": "php",
        "production": False,
        "region": region,
        "request_seconds": domain.pop("request_seconds", 90),
    }
    old = Site.model_validate(top | {"domain": domain})
    (warning,) = warnings(old, tmp_path)
    assert not old.has_cloudfront
    assert reason in warning
    assert not list(switch_warnings(old, old))


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({}, {}, "If Tidegate 0.2.0"),
        ({}, {"cloudfront": True}, "cdk bootstrap"),
        ({"request_seconds": 96}, {}, "turns CloudFront on"),
        ({"cloudfront": True}, {"cloudfront": False}, "turns CloudFront off"),
        ({"cloudfront": True}, {"cloudfront": True}, None),
        ({"cloudfront": False}, {"cloudfront": False}, None),
    ],
)
def test_a_deploy_that_may_replace_the_balancer_is_warned_of(before, after, words):
    found = list(switch_warnings(site(**before), site(**after)))
    assert [words in each for each in found] == [True] * bool(words)
