import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.stacks.conftest import OPTIONED
from tests.support.assembly import Assembly, Template, write_project
from tests.support.edge import behaviour_for
from tidegate.model.cost import usage
from tidegate.model.cost.bill import bill
from tidegate.model.prices import load_prices
from tidegate.model.traces.trace import Trace
from tidegate.ops.check.diff import compare
from tidegate.project.assembly import read_stacks
from tidegate.project.synth import synth

NAMES = ["www.example.com", "example.com", "www.old.org"]


@pytest.fixture(scope="module")
def far(optioned):
    """The stack in us-east-1."""
    return Template(json.loads((optioned.folder / "blog-dev-global.template.json").read_text()))


@pytest.fixture(scope="module")
def distribution(optioned):
    return optioned.web.only("CloudFront::Distribution")["DistributionConfig"]


def group(assembly):
    return assembly.web.only("AutoScaling::AutoScalingGroup")


def test_cloudfronts_certificate_and_acl_come_from_us_east_1_which_is_deployed_first(
    optioned, far, distribution
):
    artifacts = optioned.manifest["artifacts"]
    assert artifacts["blog-dev-global"]["environment"].endswith("/us-east-1")
    assert "blog-dev-global" in artifacts["blog-dev-web"]["dependencies"]

    def source(value):
        wanted = value["Fn::GetStackOutput"]
        assert (wanted["StackName"], wanted["Region"]) == ("blog-dev-global", "us-east-1")
        return far["Outputs"][wanted["OutputName"]]["Value"]

    assert source(distribution["ViewerCertificate"]["AcmCertificateArn"]) == {"Ref": far.id_of("Certificate")}
    assert source(distribution["WebACLId"]) == {"Fn::GetAtt": ["CloudfrontAcl", "Arn"]}
    assert far.only("WAFv2::WebACL")["Scope"] == "CLOUDFRONT"


def test_a_site_in_us_east_1_or_with_no_options_has_two_stacks(released, tuned):
    assert [len(read_stacks(each.folder)) for each in (released, tuned)] == [2, 2]


def test_a_replaced_certificate_stays_while_cloudfront_still_uses_it(far):
    certificate = far["Resources"][far.id_of("Certificate")]
    assert (certificate["UpdateReplacePolicy"], certificate["DeletionPolicy"]) == ("Retain", "Delete")


def test_each_name_is_certified_and_has_both_aliases_in_its_own_zone(optioned, far, distribution):
    zones = dict(zip(NAMES, ["ZEXAMPLE", "ZEXAMPLE", "ZOLD"], strict=True))
    certificate = far.only("CertificateManager::Certificate")
    assert (
        [certificate["DomainName"], *certificate["SubjectAlternativeNames"]]
        == distribution["Aliases"]
        == NAMES
    )
    assert {
        each["DomainName"]: each["HostedZoneId"] for each in certificate["DomainValidationOptions"]
    } == zones
    records = optioned.web.all("Route53::RecordSet")
    assert {(each["Name"], each["Type"], each["HostedZoneId"]) for each in records} == {
        (f"{name}.", kind, zone) for name, zone in zones.items() for kind in ("A", "AAAA")
    }
    assert all("Distribution" in optioned.resolve(each["AliasTarget"]["DNSName"]) for each in records)
    assert distribution["IPV6Enabled"]


def test_turning_cloudfront_on_updates_the_record_and_moves_the_nodes_last(optioned, tuned):
    assert tuned.web.id_of("WebEdgeRecord") == optioned.web.id_of("WebEdgeRecord")
    assert optioned.web.id_of("WebEdgeDistribution") in optioned.web["Resources"]["Group"]["DependsOn"]


@pytest.mark.parametrize(
    ("site", "hosts"), [("released", ["example.com"]), ("optioned", ["*.cloudfront.net", *NAMES[1:]])]
)
def test_other_names_redirect_for_good_with_their_path_and_query(request, site, hosts):
    web = request.getfixturevalue(site).web
    rules = web.all("ElasticLoadBalancingV2::ListenerRule")
    assert [rule["Conditions"][0]["HostHeaderConfig"]["Values"] for rule in rules] == [
        [host] for host in hosts
    ]
    for rule in rules:
        assert (
            web["Resources"][rule["ListenerArn"]["Ref"]]["Properties"]["DefaultActions"][0]["Type"]
            == "forward"
        )
        assert rule["Actions"][0]["RedirectConfig"] == {
            "Protocol": "HTTPS",
            "Host": "www.example.com",
            "Port": "443",
            "Path": "/#{path}",
            "Query": "#{query}",
            "StatusCode": "HTTP_301",
        }


def test_behind_cloudfront_the_balancer_is_internal_and_nodes_count_two_proxies(optioned):
    assert optioned.web.only("ElasticLoadBalancingV2::LoadBalancer")["Scheme"] == "internal"
    node = optioned.web.properties("WebFleetNode")["LaunchTemplateData"]
    settings = json.loads(optioned.resolve(node["UserData"]))
    assert (settings["url"], settings["proxy_hops"]) == ("https://www.example.com", 2)


def test_cloudfront_caches_bedrocks_files(tmp_path):
    write_project(tmp_path, OPTIONED)
    for name in ("config/application.php", "web/index.php", "composer.lock"):
        (tmp_path / "site" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "site" / name).write_text("{}")
    synth(tmp_path, "dev", tmp_path / "out")
    web = Assembly(tmp_path / "out").web
    files = ["/app/uploads/README", "/app/themes/a/b.css", "/wp/wp-includes/js/a.js"]
    asked = [*files, "/app/plugins/a/b.php", "/wp/wp-admin/"]
    assert [path for path in asked if behaviour_for(web, path).policy] == files


def test_the_apps_replies_under_static_paths_are_cached_and_made_for_nobody(optioned):
    fonts = behaviour_for(optioned.web, "/fonts/a")
    assert fonts.policy
    assert (fonts.forwards_all, fonts.origin_headers) == (False, {})


def test_without_cloudfront_the_acl_is_regional_and_guards_the_balancer(released):
    assert released.web.only("WAFv2::WebACL")["Scope"] == "REGIONAL"
    guarded = released.web.only("WAFv2::WebACLAssociation")["ResourceArn"]
    assert guarded == {"Ref": released.web.id_of("WebEdgePublicBalancer")}


def test_the_rate_rule_counts_by_the_connections_address_which_no_header_can_change(far):
    rule = far.only("WAFv2::WebACL")["Rules"][0]
    assert rule["Statement"] == {
        "RateBasedStatement": {"AggregateKeyType": "IP", "Limit": 500, "EvaluationWindowSec": 300}
    }
    assert rule["Action"] == {"Block": {"CustomResponse": {"ResponseCode": 429}}}


def test_managed_rules_block_but_not_for_what_an_editor_sends(far):
    common, bad_inputs = far.only("WAFv2::WebACL")["Rules"][1:]
    assert common["OverrideAction"] == bad_inputs["OverrideAction"] == {"None": {}}
    overrides = common["Statement"]["ManagedRuleGroupStatement"]["RuleActionOverrides"]
    counted = {each["Name"] for each in overrides if each["ActionToUse"] == {"Count": {}}}
    assert {"SizeRestrictions_BODY", "CrossSiteScripting_BODY", "GenericLFI_URIPATH"} <= counted
    assert "CrossSiteScripting_QUERYARGUMENTS" not in counted


def test_nodes_above_the_base_are_spot_with_rebalancing_and_no_warm_pool(optioned):
    assert group(optioned)["MixedInstancesPolicy"]["InstancesDistribution"] == {
        "OnDemandAllocationStrategy": "prioritized",
        "OnDemandBaseCapacity": 2,
        "OnDemandPercentageAboveBaseCapacity": 0,
        "SpotAllocationStrategy": "price-capacity-optimized",
    }
    assert group(optioned)["CapacityRebalance"] and group(optioned)["LifecycleHookSpecificationList"]
    assert not optioned.web.all("AutoScaling::WarmPool")


def test_only_burstable_types_are_launched_with_credits_and_all_are_otherwise_alike(optioned):
    mix = group(optioned)["MixedInstancesPolicy"]["LaunchTemplate"]
    nodes = {}
    for override in mix["Overrides"]:
        template = (mix | override)["LaunchTemplateSpecification"]["LaunchTemplateId"]["Ref"]
        nodes[override["InstanceType"]] = optioned.web["Resources"][template]["Properties"][
            "LaunchTemplateData"
        ]
    credits = [(name, "CreditSpecification" in node) for name, node in nodes.items()]
    assert credits == [("t4g.small", True), ("t4g.medium", True), ("c7g.large", False)]
    for key in ("ImageId", "UserData", "NetworkInterfaces", "MetadataOptions", "BlockDeviceMappings"):
        assert nodes["t4g.small"][key] == nodes["c7g.large"][key]
    assert nodes["c7g.large"]["BlockDeviceMappings"][0]["Ebs"]["Encrypted"]


def test_private_nodes_and_their_builder_have_no_public_address(optioned):
    for template in optioned.web.all("EC2::LaunchTemplate"):
        assert template["LaunchTemplateData"]["NetworkInterfaces"][0]["AssociatePublicIpAddress"] is False
    builder = optioned.web.properties("Image")
    subnets = optioned.resolve([*builder["SubnetIds"], *group(optioned)["VPCZoneIdentifier"]])
    assert ["Nodes" in subnet for subnet in subnets] == [True] * 4
    assert builder["PrivateSubnet"] == "true"


def test_private_subnets_reach_s3_and_dynamodb_around_their_nat(optioned):
    data = optioned.data
    natted = [route["RouteTableId"] for route in data.all("EC2::Route") if "NatGatewayId" in route]
    assert (len(data.all("EC2::NatGateway")), len(natted)) == (1, 2)
    endpoints = {
        optioned.resolve(each["ServiceName"]).rpartition(".")[2]: each["RouteTableIds"]
        for each in data.all("EC2::VPCEndpoint")
    }
    assert endpoints == {"s3": natted, "dynamodb": natted}


def test_turning_every_option_on_replaces_no_subnet_and_no_state(default, optioned):
    after = [replace(stack, region="us-east-1") for stack in read_stacks(optioned.folder)]
    assert compare(read_stacks(default.folder), after).problems == []
    assert default.data.of_type("EC2::Subnet").items() < optioned.data.of_type("EC2::Subnet").items()
    assert default.exports.items() < optioned.exports.items()


def test_a_budget_covers_the_account_unless_told_otherwise_and_mails_its_owner(released, far):
    whole, own = released.web.only("Budgets::Budget"), far.only("Budgets::Budget")
    assert whole["Budget"] == {
        "BudgetLimit": {"Amount": 150, "Unit": "USD"},
        "BudgetType": "COST",
        "TimeUnit": "MONTHLY",
    }
    tags = [f"aws:cloudformation:stack-name$blog-dev-{part}" for part in ("data", "web", "global")]
    assert own["Budget"]["CostFilters"] == {"TagKeyValue": tags}
    for budget, address in ((whole, "ops@example.com"), (own, "money@example.com")):
        assert [
            (
                each["Notification"]["NotificationType"],
                each["Notification"]["Threshold"],
                each["Subscribers"][0]["Address"],
            )
            for each in budget["NotificationsWithSubscribers"]
        ] == [("ACTUAL", 80, address), ("ACTUAL", 100, address), ("FORECASTED", 100, address)]


def test_every_option_is_priced(optioned, optioned_site):
    prices = load_prices()
    prices = prices.model_copy(update={"rates": prices.rates.model_copy(update={"spot_share": 0.5})})
    month = usage.Usage(3 * 730, requests=2e6, spot_node_hours=730)
    priced = bill(read_stacks(optioned.folder), optioned_site, prices, month)
    lines = {line.name: line.dollars for line in priced.lines}
    expected = {
        "Nodes, t4g.small": 2 * 730 * 0.0168,
        "Spot nodes": 730 * 0.0168 / 2,
        "NAT gateways": 730 * 0.045,
        "Elastic addresses": 730 * 0.005,
        "Web ACL": 5,
        "Web ACL's rules": 3,
        "Web ACL's requests": 1.2,
        "CloudFront requests": 2,
    }
    assert {name: lines[name] for name in expected} == pytest.approx(expected)
    assert not priced.unpriced_resources
    assert not lines.keys() & {"Nodes' public addresses", "Warm pool's disks"}


def test_a_simulated_spot_fleet_pays_spot_for_the_nodes_above_its_base(optioned_site):
    steady = Trace(datetime(2027, 1, 4, tzinfo=UTC), 60, [150.0 * 60] * 30)
    month = usage.under(steady, optioned_site, load_prices())
    assert month.spot_node_hours == pytest.approx(month.node_hours - 2 * 730, rel=0.05)
    assert month.spot_node_hours > 730
    assert usage.idle(optioned_site).spot_node_hours == 0
