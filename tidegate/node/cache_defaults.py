"""What the page cache knows of the web before any config. A * stands for anything."""

from dataclasses import dataclass, field

# ruff: noqa: SIM905 (one name a line would take four hundred lines)

# Set and read by scripts in the browser, or by proxies: never by the app.
HARMLESS_COOKIES = (
    # Analytics
    "_ga _ga_* _gid _gat _gat_* __utm* _dc_gtm_* AMP_TOKEN _pk_* mtm_* _hj* _clck _clsk _ym_* ajs_* "
    "mp_* amplitude_id* AMP_* _hp2_* ph_phc_* __hs* hubspotutk _mkto_trk _parsely_* _cb _cb_* _chartbeat* "
    "__qca tk_ai tk_qs tk_or tk_lr tk_r3d sbjs_* s_cc s_sq s_fid AMCV_* AMCVS_* _vwo* _vis_opt_* "
    # Advertising
    "_gcl_* _gac_* __gads __gpi __eoi __gsas FCNEC FCCDCF _fbp _fbc _uetsid _uetvid _ttp _tt_enable_cookie "
    "ttcsid* _pin_unauth _scid* _rdt_* _twclid li_fat_id cto_* _pubcid* _sharedid* __kla_id "
    # Consent
    "OptanonConsent OptanonAlertBoxClosed CookieConsent cookieconsent_* cookieyes-consent cookielawinfo-* "
    "CookieLawInfoConsent viewed_cookie_policy cookie_notice_accepted cmplz_* euconsent* eupubconsent* "
    "usprivacy addtl_consent didomi_token _iub_cs-* moove_gdpr_popup "
    # Proxies
    "__cf_bm _cfuvid cf_clearance AWSALB AWSALBCORS AWSALBTG AWSALBTGCORS aws-waf-token "
    # WordPress leaves these after a logout, and reads them only for a user who is logged in.
    "wordpress_test_cookie wp-settings-*"
).split()

# Harmless, and passed on even under `only_cookies`. Only WordPress's login page reads the first.
UNSTRIPPED_COOKIES = ("wp_lang", "tidegate_idle_*")

# What browsers and crawlers ask for by themselves. These are shared whatever cookies come with the request.
PUBLIC_FILES = (
    "/favicon.ico /favicon.png /favicon.svg /favicon-*.png /apple-touch-icon*.png /browserconfig.xml "
    "/robots.txt /ads.txt /app-ads.txt /humans.txt /llms.txt /apple-app-site-association *.js.map *.css.map "
    # Not all of that folder, where some URLs redirect to the user's own account.
    "/.well-known/appspecific/* /.well-known/apple-app-site-association /.well-known/assetlinks.json "
    "/.well-known/traffic-advice /.well-known/security.txt /.well-known/gpc.json "
    "/.well-known/passkey-endpoints /.well-known/resource-that-should-not-exist-*"
).split()

TRACKING_PARAMETERS = (
    "utm_* mtm_* pk_campaign pk_kwd pk_source pk_medium hsa_* _hsenc _hsmi __hs* _ga _gl gclid gclsrc "
    "gad_source gad_campaignid gbraid wbraid dclid srsltid fbclid fb_action_ids fb_action_types fb_source "
    "igshid igsh msclkid twclid ttclid li_fat_id rdt_cid ScCid epik yclid ysclid mc_cid mc_eid mkt_tok _kx "
    "vero_id oly_anon_id oly_enc_id s_kwcid ef_id ref_src ref_url"
).split()

# What browsers, crawlers and proxies add by themselves. A page that is fetched to be kept gets none.
IGNORED_HEADERS = (
    "accept accept-charset accept-language user-agent referer connection keep-alive te cache-control pragma "
    "if-range priority dnt from purpose x-purpose x-moz save-data device-memory downlink ect rtt dpr "
    "viewport-width upgrade-insecure-requests content-type sec-* available-dictionary x-client-data "
    "via forwarded x-forwarded-* x-real-ip true-client-ip cdn-loop x-amz-cf-* "
    "cloudfront-* cf-ray cf-ipcountry cf-visitor cf-connecting-ip x-fb-* surrogate-capability proxy "
    "proxy-connection tidegate-* "
    # Tracing and monitoring, which differ in each request.
    "*trace* *request-id *requestid *correlation* baggage b3 x-b3-* x-datadog-* newrelic x-newrelic-* "
    "uberctx-* ot-* x-ot-* x-instana-* sw8 sw8-* request-context x-request-start x-queue-start"
).split()

# A header with one of these in its name is treated like Authorization.
CREDENTIAL_WORDS = "auth token key secret session nonce jwt signature password csrf xsrf credential".split()
# A reply with such a header is not kept, unless it is one of these, which hand out nothing.
HARMLESS_REPLY_HEADERS = (
    "access-control-* www-authenticate proxy-auth* public-key-pins* surrogate-key *cache-key* xkey "
    "*keyword* *author *authors *author-*"
).split()


@dataclass(frozen=True)
class Profile:
    seconds: int
    private_parameters: tuple[str, ...]
    # Then a page may be served long after its lifetime while it is rebuilt, and a POST changes none.
    purges_itself: bool
    # With these the app may be refusing only the cache, so it is asked again as the visitor.
    refusals: tuple[int, ...] = (400, 401, 403, 406, 429, 451, 503)
    # The longest that a 404 or 410 with no lifetime is kept.
    missing_seconds: int = 10
    # A 404 for one of these is shared whatever cookies come with the request, unless it varies on them.
    missing_files: tuple[str, ...] = ()
    # For a reply that names no tags. Every purge marks "any".
    tag_when_none: str = ""
    # These come before the user's rules, and `lifetimes` after them.
    private_paths: dict[str, int] = field(default_factory=dict)
    lifetimes: dict[str, int] = field(default_factory=dict)
    # Kept even under `only_cookies`.
    login_cookies: tuple[str, ...] = ()
    # Each holds a language's code. It reaches the app, and joins the key.
    language_cookies: tuple[str, ...] = ()


ANY_APP = Profile(
    seconds=60,
    private_parameters=("preview",),
    purges_itself=False,
    # Frameworks hide a page from other addresses in this way. WordPress does not, and its 404s are costly.
    refusals=(*Profile.refusals, 404),
)

WORDPRESS = Profile(
    # Long, because every change made through WordPress purges the pages that read it.
    seconds=3600,
    private_parameters=(
        *("preview", "preview_id", "customize_changeset_uuid", "unapproved", "_wpnonce", "doing_wp_cron"),
        *("password", "add-to-cart", "wc-ajax", "wc-api"),
    ),
    purges_itself=True,
    missing_seconds=60,
    missing_files=(
        "/.well-known/*",
        *(f"*.{kind}" for kind in "png jpg jpeg gif webp avif svg ico css js map woff woff2 ttf".split()),
    ),
    tag_when_none="any",
    private_paths={
        folder + path: 0
        for folder in ("", "/wp")  # Bedrock's.
        for path in ("/wp-admin*", "/wp-*.php*", "/xmlrpc.php*")
    },
    lifetimes={"/": 300, "*/feed/*": 300, "/wp-json/*": 60},
    login_cookies=("wordpress_*", "wp-postpass_*", "wp-resetpass-*", "comment_author_*"),
    language_cookies=(
        *("pll_language", "wp-wpml_current_language", "_icl_current_language", "trp_language"),
        "qtrans_front_language",
    ),
)
