"""`tidegate init`."""

import shlex
import sysconfig
from pathlib import Path

import click

APPS = ("wordpress", "php", "gunicorn", "httpd")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--app",
    type=click.Choice(APPS, case_sensitive=False),
    default="wordpress",
    show_default=True,
    help="What serves site/.",
)
@click.option("--name", help="The site's name; by default, made from DIR.")
@click.option("--region", help="The AWS region; by default, that of your AWS profile.")
def init(folder: Path, app: str, name: str | None, region: str | None) -> None:
    """Write a new project, with dev and prod.

    The site's code goes in DIR/site/. No file is ever overwritten.

    \b
    Example:
      tidegate init blog --app wordpress --region eu-west-1
    """
    from importlib.metadata import distribution

    from tidegate.project.lock.versions import debian_notices
    from tidegate.project.scaffold.origin import requirement
    from tidegate.project.scaffold.project import describe_site, write_project
    from tidegate.project.scaffold.region import choose_region

    chosen = choose_region(region)
    site = describe_site(folder, app, name, chosen)
    origin = requirement(distribution("tidegate").read_text("direct_url.json"))
    written = write_project(folder, site, origin)
    for path in written.made:
        click.echo(f"wrote  {folder / path}")
    for path in written.kept:
        click.echo(f"kept   {folder / path}")
    click.echo(f"\nThe region is {site.region}, from {chosen.source}.")
    if ".gitignore" in written.kept:
        click.echo("\nAdd .tidegate/ and cdk.out/ to your .gitignore.", err=True)
    if not origin or "file://" in origin:
        click.echo(
            "\nThis Tidegate was not installed from a URL that other machines can reach. "
            "Before GitHub runs the workflow,\nput one in requirements.txt: tidegate @ git+URL@COMMIT",
            err=True,
        )
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))}, then "
    if site.app == "wordpress":
        for notice in debian_notices(folder / "site"):
            click.echo(f"\n{notice}")
        enter += "`tidegate update`, then "
    # By its whole path, since sudo has a PATH of its own.
    rehearse = shlex.join(["sudo", str(Path(sysconfig.get_path("scripts")) / "tidegate"), "up"])
    click.echo(f"\nNext: {enter}`tidegate check`, or `{rehearse}` to run it here.")
