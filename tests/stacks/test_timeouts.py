import pytest

from tidegate.contract.timeouts import Timeouts

# The default request_seconds, after the longest wait at the gate.
SLOWEST = 90 + 20


def seconds(attributes, key):
    return next(int(each["Value"]) for each in attributes if each["Key"] == key)


def idle_and_drain(assembly):
    balancer = assembly.web.only("ElasticLoadBalancingV2::LoadBalancer")["LoadBalancerAttributes"]
    targets = assembly.web.only("ElasticLoadBalancingV2::TargetGroup")["TargetGroupAttributes"]
    return (
        seconds(balancer, "idle_timeout.timeout_seconds"),
        seconds(targets, "deregistration_delay.timeout_seconds"),
    )


def test_the_balancer_waits_for_the_slowest_request_even_on_a_leaving_node(default, tuned):
    assert min(idle_and_drain(default)) > SLOWEST
    assert 3000 + 20 < min(idle_and_drain(tuned)) <= max(idle_and_drain(tuned)) <= 3600


def test_cloudfront_waits_for_the_slowest_request_and_sends_it_once(default):
    for origin in default.web.only("CloudFront::Distribution")["DistributionConfig"]["Origins"]:
        assert origin["ConnectionAttempts"] == 1
        assert SLOWEST < origin["VpcOriginConfig"]["OriginReadTimeout"] <= 120
        assert origin["VpcOriginConfig"]["OriginKeepaliveTimeout"] < idle_and_drain(default)[0]


@pytest.mark.parametrize("request_seconds", [2, 90, 3000])
def test_each_proxy_closes_an_idle_connection_before_the_next_one_does(request_seconds):
    timeouts = Timeouts(request_seconds)
    assert timeouts.cloudfront_keepalive < timeouts.balancer < timeouts.node_keepalive


def test_a_dead_node_is_dropped_within_twenty_seconds_but_not_one_that_pauses_for_nine(default):
    group = default.web.only("ElasticLoadBalancingV2::TargetGroup")
    interval, timeout = group["HealthCheckIntervalSeconds"], group["HealthCheckTimeoutSeconds"]
    assert 2 <= timeout < interval and interval >= 5  # AWS's ranges.
    assert (group["UnhealthyThresholdCount"] - 1) * interval > 9
    assert group["UnhealthyThresholdCount"] * interval + timeout < 20
