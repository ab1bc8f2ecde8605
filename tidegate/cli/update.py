"""`tidegate update`."""

from pathlib import Path

import click

from tidegate.cli.progress import steps


@click.command()
@click.option("--check", is_flag=True, help="Only list what is outdated, closed or insecure; fail if any is.")
@click.option(
    "--from",
    "dump",
    metavar="DUMP",
    type=click.Path(exists=True, path_type=Path),
    help="Add an old site's plugins, theme and language to the config.",
)
@click.option("--prefix", help="Which WordPress to take, if the dump has several.")
@click.option("--database", metavar="NAME", help="Which database to take, if the dump has several.")
@click.option("--accept-changed", is_flag=True, help="Pin a file that has changed under the same version.")
@click.option(
    "--security-updates", is_flag=True, help="Also raise image.revision, to bake from today's Debian."
)
def update(
    check: bool,
    dump: Path | None,
    prefix: str | None,
    database: str | None,
    accept_changed: bool,
    security_updates: bool,
) -> None:
    """Pin WordPress, its plugins and themes in tidegate.lock.

    Takes the newest versions that [wordpress] in tidegate.toml allows, with language packs and WP-CLI.
    Commit the lock, and release.

    \b
    Example:
      tidegate update --from old-site.sql.gz
    """
    if check and (dump or accept_changed or security_updates):
        raise click.UsageError("--check changes nothing, so it takes no other option.")
    if not dump and (prefix is not None or database):
        raise click.UsageError("--prefix and --database choose a site in a dump. Name that with --from.")

    from tidegate.config import load_project
    from tidegate.contract.errors import TidegateError
    from tidegate.ops.update.changes import outdated
    from tidegate.ops.update.old_site import read_old_site
    from tidegate.ops.update.resolve import wordpress_sites
    from tidegate.ops.update.run import update_lock
    from tidegate.project.revision import raise_all_revisions

    project = load_project(Path.cwd())
    is_wordpress = bool(wordpress_sites(project))
    if not is_wordpress and (dump or not security_updates):
        raise TidegateError("Only WordPress has a lock. For Debian's updates, use --security-updates alone.")
    if check:
        findings = outdated(project)
        click.echo("\n".join(findings) or "Everything is up to date.")
        raise click.exceptions.Exit(1 if findings else 0)
    if is_wordpress:
        with steps() as step:
            if dump:
                step(f"Reading {dump}")
            old_site = read_old_site(dump, database, prefix) if dump else None
            outcome = update_lock(project, old_site, accept_changed, step)
        click.echo("\n".join([*outcome.changes, *(f"Warning: {text}" for text in outcome.warnings)]))
    if security_updates:
        raise_all_revisions(project.root)
        click.echo("Raised image.revision, so that the next release has Debian's security updates.")
