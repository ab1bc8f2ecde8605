"""The [domain] section."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tidegate.config.fields import AnyCase, Conflict, Section, shaped

HOST_PATTERN = r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]+"
Host = Annotated[str, AnyCase, shaped(HOST_PATTERN, "a bare host name, such as www.example.com")]
ZoneId = Annotated[str, shaped(r"Z[A-Z0-9]{1,31}", "a Route 53 zone ID, such as Z0123456789ABC")]
StaticPath = Annotated[
    str, shaped(r"(?![/*]+$)[/*][A-Za-z0-9_.*/~@:+-]{1,200}", "a pattern of files, such as /assets/*")
]
# ACM's default quota is ten names on a certificate.
MAX_OTHER_NAMES = 9


class Domain(Section):
    name: Host
    """The site's domain name, such as www.example.com."""
    hosted_zone_id: ZoneId | None = None
    """The Route 53 hosted zone for the site's DNS record and its ACM certificate's validation."""
    certificate_arn: (
        Annotated[str, shaped(r"arn:aws[a-z-]*:acm:[a-z0-9-]+:\d{12}:certificate/[\w-]+", "an ACM ARN")]
        | None
    ) = None
    """Your own ACM certificate for every name: in the site's region, or in us-east-1 for CloudFront."""
    redirect_from: Annotated[tuple[Host, ...], Field(max_length=MAX_OTHER_NAMES)] = ()
    """Other domain names, which redirect permanently to this one."""
    other_zones: dict[Host, ZoneId] = Field(default={})
    """The hosted zones of `redirect_from` names outside `hosted_zone_id`: each zone's name and its ID."""
    cloudfront: bool | None = None
    """Whether CloudFront serves the site and caches its files. [Usually](options.md#cloudfront) it does."""
    static_paths: Annotated[tuple[StaticPath, ...], Field(max_length=12)] = ()
    """Extra paths for CloudFront to cache, such as /assets/*. Cookies are not forwarded for them."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.redirect_from)

    @property
    def is_in_route53(self) -> bool:
        return all(map(self.zone_of, self.names))

    def zone_of(self, name: str) -> str | None:
        holders = [zone for zone in self.other_zones if name != self.name and f".{name}".endswith(f".{zone}")]
        if holders:
            return self.other_zones[max(holders, key=len)]
        may_share_a_zone = name.split(".")[-2:] == self.name.split(".")[-2:]
        return self.hosted_zone_id if may_share_a_zone else None

    @model_validator(mode="after")
    def _has_certificate(self) -> Self:
        if self.certificate_arn:
            return self
        if not self.hosted_zone_id:
            raise Conflict(
                "name",
                f"{self.name} needs a certificate. Set domain.hosted_zone_id to have one made, "
                "or domain.certificate_arn to bring your own.",
            )
        for name in self.redirect_from:
            if not self.zone_of(name):
                raise Conflict(
                    "redirect_from",
                    f"{name} is outside the zone of {self.name}, so its certificate would never be issued. "
                    "Add its zone to domain.other_zones, or bring your own domain.certificate_arn.",
                )
        return self

    @model_validator(mode="after")
    def _has_each_name_once(self) -> Self:
        for name in self.redirect_from:
            if self.names.count(name) > 1:
                raise Conflict(
                    "redirect_from", f"{name} is the site's own name, or is here twice. Remove it."
                )
        return self
