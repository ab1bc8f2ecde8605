"""What would deploy, but not work as its owner expects."""

from collections.abc import Iterator
from pathlib import Path

from tidegate.config import Site
from tidegate.config.regions import WITHOUT_SES
from tidegate.project.lock.versions import debian_notices
from tidegate.project.writable import plugin_warnings

# What becomes of those that a WordPress site has brought from its old host.
DROP_INS = {
    "advanced-cache.php": "nginx caches the pages before PHP runs",
    "db.php": "Tidegate's own takes its place, and tells the caches what has changed",
    "object-cache.php": "Tidegate's own takes its place, and uses the site's memcached",
}


def warnings(site: Site, site_dir: Path) -> Iterator[str]:
    if site.is_production and not site.alarms.email:
        yield (
            "This is production, and its alarms reach nobody unless you have subscribed to their topic "
            "yourself. Set alarms.email."
        )
    if obstacle := site.cloudfront_obstacle:
        yield (
            f"The site is not behind CloudFront, because {obstacle}. So its instances send every file. "
            "Set domain.cloudfront = true to change that, or false to end this warning."
        )
    if site.app == "wordpress":
        yield from _unused_drop_ins(site_dir)
        yield from debian_notices(site_dir)
        yield from plugin_warnings(site, site_dir)
    if site.region in WITHOUT_SES and site.is_production and not site.mail.smtp:
        yield f"{site.region} has no SES, so no mail can be sent. Add [mail.smtp]."


def _unused_drop_ins(site_dir: Path) -> Iterator[str]:
    for folder in (site_dir, site_dir / "wp-content", site_dir / "web/app"):
        for name, fate in DROP_INS.items():
            if (file := folder / name).exists():
                place = file.relative_to(site_dir.parent)
                yield f"{place} is not used: {fate}. You can delete it, and the plugin that it came with."
