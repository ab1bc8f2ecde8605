"""Custom::TidegateTrial: boots a release's first node outside the group, and fails unless its site works.

The group depends on this resource, so a release that fails here never reaches it or its warm pool.
That node also runs `release.migrate`, for which a first deploy has one too.
`on_event` returns the node's `NodeId`, and `is_complete` waits for its verdict (node/agent/trial.py).
"""
