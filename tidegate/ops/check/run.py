"""Runs every check on every environment."""

import json
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from cfnlint.api import lint
from cfnlint.config import ManualArgs

from tidegate.config import Project, load_project
from tidegate.contract.errors import TidegateError
from tidegate.contract.names import CustomType
from tidegate.model.prices import Prices
from tidegate.ops.check.cloudfront import switch_warnings
from tidegate.ops.check.cost import compare_cost
from tidegate.ops.check.diff import compare
from tidegate.ops.check.git_ref import Checkout, check_out
from tidegate.ops.check.report import Report
from tidegate.ops.check.requirements import requirement_findings
from tidegate.ops.check.warnings import warnings
from tidegate.project.assembly import Json, Stack, read_stacks
from tidegate.project.synth import synth

IGNORED_RULES = [
    "W3005",  # A redundant DependsOn, which CDK itself writes.
    "W6001",  # An output that is an import: the web stack shows the data stack's admin secret.
    "W3010",  # A zone given by its name, as network.zone_names does.
]
# Each takes a core and a few hundred MB.
MAX_PARALLEL_SYNTHS = 2
WAY_OUT = "Undo the change, or plan it as a migration: take a backup, then deploy it by hand."


def check_project(
    root: Path, env: str | None, ref: str | None, prices: Prices, progress: Callable[[str], None]
) -> list[Report]:
    project = load_project(root)
    with tempfile.TemporaryDirectory(prefix="tidegate-check-") as folder:
        scratch = Path(folder)
        checkout = Checkout(scratch, []) if ref is None else check_out(project.root, ref, scratch, progress)
        names = list(dict.fromkeys([*project.environments, *checkout.environments]))
        if env is not None:
            names = [env if env in names else project.choose(env)]
        # This fills the cache, so no synth has to download, and the old one finds all that is still pinned.
        findings = {
            name: requirement_findings(site, project.site_dir)
            for name, site in project.environments.items()
            if name in names
        }
        progress(f"Synthesizing {', '.join(names)}" + (f", now and at {ref}" if ref else ""))
        with ThreadPoolExecutor(MAX_PARALLEL_SYNTHS) as pool:
            new = {
                name: pool.submit(_stacks, project.root, name, scratch, nag=True)
                for name in names
                if name in project.environments
            }
            old = {
                name: pool.submit(_stacks, checkout.root, name, scratch, library=checkout.library)
                for name in names
                if name in checkout.environments
            }
            try:
                reports = [_check(name, new.get(name), old.get(name), ref, progress) for name in names]
            finally:
                pool.shutdown(cancel_futures=True)
        for report in reports:
            if site := project.environments.get(report.name):
                report.warnings += warnings(site, project.site_dir)
            for text, is_problem in findings.get(report.name, []):
                if text not in report.problems:
                    (report.problems if is_problem else report.warnings).append(text)
            if report.changes is not None:
                _compare_configs(
                    report, checkout, old.get(report.name), project, new.get(report.name), prices
                )
        return reports


def _stacks(
    root: Path, env: str, scratch: Path, nag: bool = False, library: Path | None = None
) -> list[Stack]:
    outdir = Path(tempfile.mkdtemp(dir=scratch))
    synth(root, env, outdir, nag, library, download=False)
    return read_stacks(outdir)


def _check(
    env: str,
    new: Future[list[Stack]] | None,
    old: Future[list[Stack]] | None,
    ref: str | None,
    progress: Callable[[str], None],
) -> Report:
    try:
        stacks = new.result() if new else []
    except TidegateError as error:
        return Report(env, problems=[str(error)])
    report = Report(env, [stack.name for stack in stacks])
    for stack in stacks:
        progress(f"Linting {stack.name}")
        _lint(stack, report)
    if ref is not None:
        try:
            diff = compare(old.result() if old else [], stacks)
        except TidegateError as error:
            report.problems.append(f"{ref} does not synthesize, so nothing was compared:\n{error}")
            return report
        report.changes = diff.changes
        if diff.problems:
            report.problems += [*diff.problems[:-1], f"{diff.problems[-1]}\n{WAY_OUT}"]
    return report


def _compare_configs(
    report: Report,
    checkout: Checkout,
    old: Future[list[Stack]] | None,
    project: Project,
    new: Future[list[Stack]] | None,
    prices: Prices,
) -> None:
    try:
        before = (load_project(checkout.root).environments[report.name], old.result()) if old else None
    except TidegateError as error:
        report.warnings.append(f"The cost was not compared: this Tidegate refuses the old config.\n{error}")
        return
    after = (project.environments[report.name], new.result()) if new else None
    if before and after:
        report.warnings += switch_warnings(before[0], after[0])
    report.cost = compare_cost(before, after, prices)


def lintable(template: Json) -> str:
    """With the cache's type in place of the Ref that supplies it, which cfn-lint cannot follow."""
    text = json.dumps(template)
    for name, resource in template.get("Resources", {}).items():
        if resource["Type"] == CustomType.CACHE_SIZE:
            text = text.replace(json.dumps({"Ref": name}), json.dumps(resource["Properties"]["NodeType"]))
    return text


def _lint(stack: Stack, report: Report) -> None:
    config = ManualArgs(regions=[stack.region or "us-east-1"], ignore_checks=IGNORED_RULES)
    for match in lint(lintable(stack.template), config=config):
        place = ".".join(map(str, getattr(match, "path", [])))
        findings = report.problems if match.rule.severity == "error" else report.warnings
        findings.append(f"{stack.name}: {place}: cfn-lint {match.rule.id}: {match.message}")
