"""A user's CDK app, with no feature flags: a site in each kind of VPC. It prints its refusals."""

import json
from pathlib import Path

import aws_cdk as cdk
from aws_cdk import aws_ec2 as ec2

from tidegate.config import Site
from tidegate.contract.errors import TidegateError
from tidegate.stacks.state import State
from tidegate.stacks.web import Web

ENV = cdk.Environment(account="111122223333", region="us-east-1")
ZONES = ["us-east-1a", "us-east-1b"]
DOMAIN = {"name": "a.com", "hosted_zone_id": "ZA"}


def subnets(name):
    return [
        {
            "subnetId": f"subnet-{name}{n}",
            "availabilityZone": zone,
            "routeTableId": f"rtb-{name}{n}",
            "cidr": "10.0.0.0/24",
        }
        for n, zone in enumerate(ZONES)
    ]


LOOK_UP = (
    "vpc-provider:account=111122223333:filter.vpc-id=vpc-1234abcd:"
    "region=us-east-1:returnAsymmetricSubnets=true"
)
GROUPS = {"aaaaaaa": "Public", "bbbbbbb": "Private", "ccccccc": "Isolated", "ddddddd": "Isolated"}
FOUND = {
    "vpcId": "vpc-1234abcd",
    "vpcCidrBlock": "10.0.0.0/16",
    "availabilityZones": [],
    "subnetGroups": [{"name": name, "type": kind, "subnets": subnets(name)} for name, kind in GROUPS.items()],
}
app = cdk.App(outdir="own.out", context={LOOK_UP: FOUND})


def imported(stack, **names):
    ids = {f"{kind}_subnet_ids": [each["subnetId"] for each in subnets(name)] for kind, name in names.items()}
    return ec2.Vpc.from_vpc_attributes(stack, "Vpc", vpc_id="vpc-1234abcd", availability_zones=ZONES, **ids)


def add_site(state_stack, web_stack, vpc, **config):
    site = Site.model_validate({"name": "shop", "app": "php"} | config)
    state = State(state_stack, "State", vpc=vpc, site=site)
    Web(web_stack, "Web", vpc=vpc, state=state, site=site, site_dir=Path("site"))


def refusal(env, names):
    stack = cdk.Stack(cdk.App(), "Mine", env=env)
    try:
        add_site(stack, stack, imported(stack, **names))
    except TidegateError as error:
        return str(error)


one = cdk.Stack(app, "Imported", env=ENV)
vpc = imported(one, public="aaaaaaa", isolated="ccccccc")
add_site(one, one, vpc, domain=DOMAIN | {"redirect_from": ["www.a.com"], "cloudfront": False})

data, web = cdk.Stack(app, "FoundData", env=ENV), cdk.Stack(app, "FoundWeb", env=ENV)
vpc = ec2.Vpc.from_lookup(data, "Vpc", vpc_id="vpc-1234abcd")
add_site(data, web, vpc, domain=DOMAIN | {"cloudfront": True}, waf={"enabled": True})
app.synth()

usual = {"public": "aaaaaaa", "private": "bbbbbbb"}
elsewhere = cdk.Environment(region="eu-west-1")
print(json.dumps([refusal(None, usual), refusal(elsewhere, usual), refusal(ENV, {"public": "aaaaaaa"})]))
