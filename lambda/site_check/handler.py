import time

import boto3

from tidegate.contract.heartbeat import Heartbeat
from tidegate.stores import heartbeats, verdicts

from ..cloudformation import Event, fitted
from .group import Group


class SiteDoesNotAnswer(Exception):
    pass


def on_event(event: Event, context: object) -> Event:
    return {
        "PhysicalResourceId": event.get("PhysicalResourceId", "site-check"),
        "Deadline": time.time() + int(event["ResourceProperties"]["WaitSeconds"]),
    }


def is_complete(event: Event, context: object) -> Event:
    # Later deploys pass, so that a site which is down never blocks the release that mends it.
    if event["RequestType"] != "Create":
        return {"IsComplete": True}
    properties = event["ResourceProperties"]
    reply = boto3.client("elbv2").describe_target_health(TargetGroupArn=properties["TargetGroupArn"])
    targets = [target["TargetHealth"] for target in reply["TargetHealthDescriptions"]]
    dynamodb = boto3.client("dynamodb")
    beats = list(heartbeats.read(dynamodb, properties["Table"]).values())
    answers = any(each["State"] == "healthy" for each in targets) and any(each.site_answers for each in beats)
    is_late = time.time() >= event["Deadline"]
    if not (answers or is_late):
        return {"IsComplete": False}
    group = Group(properties["TargetGroupArn"])
    if answers and not group.missing_nodes:
        return {"IsComplete": True}
    if not is_late:
        return {"IsComplete": False}
    if answers:
        summary = f"The Auto Scaling group is {group.missing_nodes} short of fleet.min_nodes."
        raise SiteDoesNotAnswer(fitted(summary, group.last_failure()))
    summary = f"The site does not answer. {group.last_failure()}".strip()
    # The node that migrated the database was never asked for a page.
    beats = [beat for beat in beats if not verdicts.read(dynamodb, properties["Table"], beat.node)[0]]
    raise SiteDoesNotAnswer(fitted(summary, _why(targets, beats, group)))


def _why(targets: list[dict[str, str]], beats: list[Heartbeat], group: Group) -> str:
    if not beats:
        if not (node := group.first_node()):
            return "No node was launched."
        return f"No node reported. {group.console(node) or f'Look at the system log of {node} in EC2.'}"
    if any(beat.site_answers for beat in beats):
        states = sorted({target.get("Description", target["State"]) for target in targets})
        return (
            f"It does on a node, but the load balancer has no healthy target: {'; '.join(states) or 'none'}."
        )
    # A replacement that has only just booted knows less than the node before it.
    latest = max(beats, key=lambda beat: (bool(beat.problem), beat.sent_at))
    if latest.problem:
        return f"Node {latest.node} says: {latest.problem}"
    return f"Node {latest.node} is still starting. {group.console(latest.node)}"
