"""Decides what a trial does, from what the deploy changes."""

import json

from tidegate.contract.trial_plan import TrialPlan

from ..cloudformation import Event


def plan_for(event: Event, stack_status: str) -> TrialPlan | None:
    # Nothing may stand in the way of CloudFormation's own rollback.
    if stack_status == "UPDATE_ROLLBACK_IN_PROGRESS":
        return None
    new, old = event["ResourceProperties"], event.get("OldResourceProperties", {})
    migrate = json.loads(new["Migrate"])
    if stack_status.startswith("CREATE_"):  # There is no fleet to protect.
        return TrialPlan(migrate, is_first_deploy=True) if migrate else None
    if new.get("RolledBackTo"):  # Today's commands and paths were not written for that image.
        return TrialPlan()
    is_new_code = new["ImageId"] != old.get("ImageId")
    is_due = is_new_code or new["Migrate"] != old.get("Migrate")
    return TrialPlan(migrate if is_due else (), json.loads(new["CheckPaths"]), is_new_code)
