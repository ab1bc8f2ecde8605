import json
import time

import boto3

from tidegate.contract.names import TRIAL_MINUTES
from tidegate.stores import heartbeats, verdicts
from tidegate.stores.verdicts import TrialStatus

from ..cloudformation import MAX_BYTES, Event, fitted, stack_status
from .nodes import Nodes
from .plan import plan_for
from .snapshots import prune

# A node that boots at all has a verdict by then, or says that it is migrating the database.
SILENT_MINUTES = 6


class ReleaseRefused(Exception):
    pass


def on_event(event: Event, context: object) -> Event:
    nodes = Nodes(event)
    nodes.terminate(spare_own=True)
    result = {"PhysicalResourceId": event.get("PhysicalResourceId", "trial")}
    if event["RequestType"] == "Delete" or not (plan := plan_for(event, stack_status(event))):
        return result
    return result | {
        "NodeId": nodes.start(plan),
        "StartedAt": time.time(),
        "IsFirstDeploy": plan.is_first_deploy,
        "Migrates": bool(plan.migrate),
    }


def is_complete(event: Event, context: object) -> Event:
    nodes = Nodes(event)
    if "NodeId" not in event:
        # The nodes' security group cannot be deleted while one is in it.
        return {"IsComplete": event["RequestType"] != "Delete" or not nodes.left()}
    try:
        passed = _has_passed(event, nodes)
    except Exception:
        nodes.terminate()
        raise
    if passed:
        nodes.terminate()
        if event.get("Migrates"):
            prune(event["ResourceProperties"]["Database"])
    return {"IsComplete": passed}


def _has_passed(event: Event, nodes: Nodes) -> bool:
    dynamodb, table, node = boto3.client("dynamodb"), event["ResourceProperties"]["Table"], event["NodeId"]
    status, reason = verdicts.read(dynamodb, table, node)
    if status == TrialStatus.PASSED:
        return True
    if status != TrialStatus.FAILED:
        minutes = TRIAL_MINUTES if status == TrialStatus.UPGRADING else SILENT_MINUTES
        if time.time() < event["StartedAt"] + minutes * 60:
            return False
        beat = heartbeats.read(dynamodb, table).get(node)
        detail = (beat and beat.problem) or reason or nodes.console(node)
        detail = detail or "Look for it in the nodes' log group."
        reason = f"no verdict in {minutes} minutes. {detail}"
    summary = f"The release failed on its first node, {node}. No visitor saw it, and the fleet is unchanged."
    if event.get("IsFirstDeploy"):
        summary = f"The deploy failed on the node that migrates the database, {node}."
    # Where a command's output follows, that is what gets cut.
    first, _, rest = reason.partition("\n")
    if rest and len(json.dumps(first)) < MAX_BYTES // 2:
        raise ReleaseRefused(fitted(f"{summary}\nThe node: {first}", rest))
    raise ReleaseRefused(fitted(summary, f"The node: {reason}"))
