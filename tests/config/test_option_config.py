import tomllib
import zoneinfo

import pytest
from moto.ec2.models.instance_types import INSTANCE_TYPES

from tidegate.config import Site, load_project
from tidegate.config.instance_types import architecture, is_burstable, next_sizes, shape
from tidegate.contract.errors import TidegateError

SPOT = "fleet.warm_pool = false\nfleet.spot.enabled = true\n"
ZONED = 'domain.name = "www.a.com"\ndomain.hosted_zone_id = "ZA"\n'
ARN = "arn:aws:acm:eu-west-1:111122223333:certificate/abc"


def site(text):
    return Site.model_validate(tomllib.loads(f'name = "blog"\n{text}'))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("request_seconds = 96", "request_seconds: CloudFront waits at most 120 s"),
        (ZONED + "domain.cloudfront = true\nrequest_seconds = 300", "Lower it to 95"),
        ("waf.rate_limit = 100", "waf.enabled: is missing"),
        ("waf = { enabled = true, rate_limit = 5 }", "waf.rate_limit: 5 is not allowed"),
        ("budget.monthly_usd = 50", "budget.email: is missing, so nobody would be told"),
        ("network.nat_gateways = 1", "Set network.private = true"),
        ("network = { private = true, nat_gateways = 3 }", "Lower it to 2"),
        ("fleet.spot.enabled = true", "fleet.warm_pool: AWS allows no warm pool beside Spot"),
        (SPOT + "fleet.spot.on_demand_nodes = 7", "leave no room for Spot"),
        (SPOT + 'fleet.spot.types = ["t3.small"]', "fleet.spot.types: t3.small cannot run the image"),
        (SPOT + 'fleet.spot.types = ["t4g.micro"]', "at least 2 vCPUs and 2 GiB"),
        (SPOT + 'fleet.spot.types = ["m7g.medium"]', "at least 2 vCPUs and 2 GiB"),
        (SPOT + 'fleet.spot.types = ["x2gd.large"]', "cannot tell whether x2gd.large is as large"),
        (SPOT + 'fleet.instance_type = "c7g.4xlarge"', "Name some other types"),
        (ZONED + 'domain.redirect_from = ["b.org"]', "Add its zone to domain.other_zones"),
        (ZONED + 'domain.redirect_from = ["WWW.a.com"]', "www.a.com is the site's own name"),
        (ZONED + 'domain.redirect_from = ["a.com"]\nredirects."/x" = "https://a.com/x"', "redirects: "),
        (ZONED + 'request_seconds = 96\ndomain.static_paths = ["/css/*"]', "Set domain.cloudfront = true"),
        (ZONED + 'domain.cloudfront = true\ndomain.static_paths = ["/*"]', "is not a pattern of files"),
        (
            'region = "eu-west-1"\n'
            f'domain = {{ name = "a.com", cloudfront = true, certificate_arn = "{ARN}" }}',
            "CloudFront can only use one in us-east-1",
        ),
    ],
)
def test_an_impossible_option_is_refused_with_the_way_out(tmp_path, text, message):
    (tmp_path / "tidegate.toml").write_text(f'name = "blog"\n{text}')
    with pytest.raises(TidegateError) as failure:
        load_project(tmp_path)
    assert message in str(failure.value)


def test_an_environment_can_turn_a_shared_option_off(tmp_path):
    shared = 'name = "blog"\nwaf = { enabled = true, rate_limit = 99 }\n'
    (tmp_path / "tidegate.toml").write_text(shared + "[env.prod]\n[env.dev]\nwaf.enabled = false")
    assert [each.waf.enabled for each in load_project(tmp_path).environments.values()] == [True, False]


def test_spot_by_default_keeps_min_nodes_on_demand_and_has_no_stopped_nodes():
    fleet = site(SPOT + "fleet.min_nodes = 2").fleet
    assert (fleet.on_demand_nodes, fleet.prepared_nodes) == (2, 0)
    assert fleet.spot.types_with("t4g.small") == ["t4g.small", "t4g.medium", "t4g.large"]
    assert fleet.spot.types_with("c7i.large") == ["c7i.large", "c7i.xlarge"]


def test_a_name_goes_to_the_nearest_zone_that_holds_it():
    domain = site(ZONED + 'domain.other_zones = { "b.org" = "ZB", "eu.b.org" = "ZEU" }').domain
    names = ("a.com", "b.org", "www.eu.b.org", "notb.org")
    assert [domain.zone_of(name) for name in names] == ["ZA", "ZB", "ZEU", None]


def test_what_a_types_name_tells_agrees_with_ec2s_own_table():
    known = [
        name
        for name in INSTANCE_TYPES
        if name.endswith(("micro", "small", "medium", "large")) and shape(name)
    ]
    assert len(known) > 300
    for name in known:
        real = INSTANCE_TYPES[name]
        assert shape(name).vcpus == real["VCpuInfo"]["DefaultVCpus"], name
        assert shape(name).gib <= real["MemoryInfo"]["SizeInMiB"] / 1024 < 1.4 * shape(name).gib, name
        assert is_burstable(name) == real["BurstablePerformanceSupported"], name
        assert (architecture(name) == "arm64") == ("arm64" in real["ProcessorInfo"]["SupportedArchitectures"])
        assert set(next_sizes(name)) <= INSTANCE_TYPES.keys(), name


@pytest.mark.parametrize("zone", ["Europe/Kiev", "Asia/Calcutta", "US/Eastern"])
def test_an_old_time_zone_name_is_taken_on_a_machine_that_lacks_it(zone):
    zoneinfo.reset_tzpath(())
    try:
        assert site(f'fleet.time_zone = "{zone.lower()}"').fleet.time_zone == zone
    finally:
        zoneinfo.reset_tzpath()


@pytest.mark.parametrize("host", ["https://a.com", "a.com:443", "a.com/", "a.*.com", "*a.com", ""])
def test_an_allowed_host_is_a_bare_name(host):
    with pytest.raises(ValueError, match="is not a bare host"):
        site(f'wordpress.allowed_hosts = ["{host}"]')
