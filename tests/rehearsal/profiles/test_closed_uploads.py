""".htaccess files in the uploads, and folders that are private by their names."""

import json
import random
import time
import uuid

import pytest

from tests.support.probe import Probe

pytestmark = pytest.mark.rehearsal

WRITE = """
import json, pathlib, sys
for name, text in json.load(sys.stdin).items():
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
"""
NAMES = ("a.pdf", "b.png", "deep/er/c.pdf")
ALL, NONE, PDFS = set(NAMES), set(), {"a.pdf", "deep/er/c.pdf"}
BOTH_VERSIONS = """
<IfModule authz_core_module>
    Require all denied
    <FilesMatch "^\\w+\\.(jpe?g|png)$">
        Require all granted
    </FilesMatch>
</IfModule>
<IfModule !authz_core_module>
    Deny from all
</IfModule>
"""
CLOSED_BY = {
    "deny from all": ALL,
    "\ufeffOrder Deny,Allow\r\nDENY  FROM\tALL\r\nAllow from 192.0.2.1\r\n": ALL,
    "Order allow,deny": ALL,
    "Require \\\n all denied": ALL,
    "AuthType Basic\nAuthName x\nRequire valid-user": ALL,
    "<IfModule !mod_authz_core.c>\nDeny from all\n</IfModule>": ALL,
    "<IfVersion < 2.4>\nDeny from all\n</IfVersion>\n<IfVersion >= 2.4>\nAllow from all\n</IfVersion>": NONE,
    '<Files "*">\n<IfModule mod_authz_core.c>\n\tRequire all denied\n</IfModule>\n</Files>': ALL,
    "<Files ~ '.*\\..*'>\nDeny from all\n</Files>": ALL,
    '<FilesMatch "(">\nDeny from all\n</FilesMatch>': ALL,
    "RewriteEngine On\nRewriteRule .* - [F,L]": ALL,
    "RewriteCond %{REQUEST_FILENAME} -s\nRewriteRule ^(.*)$ /download.php?file=$1 [QSA,L]": ALL,
    BOTH_VERSIONS: PDFS,
    "<Files *.pdf>\nDeny from all\n</Files>": PDFS,
    "RewriteRule \\.PNG$ - [NC,L]\nRewriteRule ^ - [R=404]": PDFS,
    "Options -Indexes\n# deny from all": NONE,
    "Deny from allspam.example 192.0.2.1": NONE,
    "<Files *.php>\ndeny from all\n</Files>": NONE,
    "<LimitExcept GET HEAD>\nRequire all denied\n</LimitExcept>": NONE,
    '<Files "*">\nHeader set Content-Disposition attachment\n</Files>': NONE,
    "RewriteCond %{HTTP_REFERER} !example\nRewriteRule \\.pdf$ - [F]": NONE,
    "RewriteCond %{HTTP_REFERER} !^$\nRewriteCond %{HTTP_REFERER} !example\nRewriteRule . - [F]": NONE,
    "RewriteCond %{HTTP_COOKIE} !wordpress_logged_in\nRewriteRule .* - [F,L]": ALL,
    "RewriteCond %{REQUEST_URI} \\.pdf$\nRewriteRule .* - [F]": PDFS,
    "RedirectMatch 403 .*": ALL,
    "Redirect 403 /": ALL,
    "RewriteCond %{REQUEST_FILENAME} -f\nRewriteRule (.*) /?download=$1 [L]": ALL,
    "RewriteBase /\nRewriteRule (.*\\.pdf) download/$1 [L]": PDFS,
    "RewriteRule (.*) ../../../download/$1 [L]": ALL,
    "RewriteEngine Off\nRewriteRule .* - [F]": NONE,
    "RewriteCond %{REQUEST_FILENAME} !-f\nRewriteRule . /index.php [L]": NONE,
    "RewriteCond %{HTTP_ACCEPT} image/webp\nRewriteRule (.*) /webp.php?file=$1 [L]": NONE,
    "RewriteRule (.*)\\.png$ $1.webp [L]": NONE,
    "RewriteRule (.*) https://cdn.example/$1 [R,L]": NONE,
}
RULES = [
    "Require all denied",
    "Require all granted",
    "Require ip 192.0.2.1",
    "Require ip 192.0.2.1\nRequire method GET",
    "<RequireAll>\nRequire all granted\nRequire not ip 192.0.2.1\n</RequireAll>",
    "<RequireAll>\nRequire all granted\nRequire ip 192.0.2.1\n</RequireAll>",
    "Deny from all",
    "Allow from all",
    "Deny from 192.0.2.1",
    "Order allow,deny",
    "Order deny,allow",
]
CONDITIONS = [
    "%{HTTP_COOKIE} !logged_in",
    "%{HTTP:Cookie} logged_in",
    "%{HTTP_REFERER} !^$",
    '%{QUERY_STRING} =""',
    "%{HTTP_ACCEPT} image/webp",
    "%{REQUEST_URI} \\.pdf$",
    "%{REQUEST_METHOD} !=GET",
    "%{REQUEST_FILENAME} -f",
    "%{REQUEST_FILENAME} !-f",
    "%{REQUEST_FILENAME} !-d",
    "%{REQUEST_FILENAME}.webp -f",
]
REWRITES = [
    ".* - [F]",
    "\\.PNG$ - [NC,forbidden]",
    "!a\\.pdf - [R=403]",
    "c\\.pdf - [L]",
    "png - [S=1]",
    "pdf - [C]",
]
OTHERS = ["RewriteEngine Off", "RedirectMatch 403 \\.png$", "Redirect 403 /", "Redirect 403 /elsewhere"]
SECTIONS = [
    "{}",
    "{}",
    "<IfModule mod_authz_core.c>\n{}\n</IfModule>",
    "<Files *.pdf>\n{}\n</Files>",
    "<Files [!a].p??>\n{}\n</Files>",
    '<Files ~ "^a">\n{}\n</Files>',
    '<FilesMatch "(?i)\\.PNG$">\n{}\n</FilesMatch>',
]


def write(site, files):
    site.inside(site.nodes[0], f"python3 -c '{WRITE}'", stdin=json.dumps(files))


def folder_with(site, files, roots=("/srv/uploads",)):
    name = uuid.uuid4().hex
    write(site, {f"{root}/{name}/{path}": text for root in roots for path, text in files.items()})
    return name


def test_a_denial_is_obeyed_on_every_node_when_it_comes_and_when_it_goes(site):
    folder = folder_with(site, {"a b/c.txt": "private"})
    path = f"/uploads/{folder}/a%20b/c.txt"

    def statuses(path=path):
        return {site.get(path, node).status_code for node in site.nodes}

    assert statuses() == {200}
    write(site, {f"/srv/uploads/{folder}/.htaccess": "deny from all"})
    time.sleep(2)
    assert statuses() == statuses(f"/uploads//%{ord(folder[0]):x}{folder[1:]}%2Fa%20b/c.txt") == {403}
    assert site.get(path).headers["Cache-Control"] == "no-store"
    for header in (f"X-Accel-Redirect: {path}", f"X-Sendfile: /srv/uploads/{folder}/a b/c.txt"):
        assert site.get(Probe(site, header).path).text == "private"
    write(site, {f"/srv/uploads/{folder}/.htaccess": "Options -Indexes"})
    time.sleep(2)
    assert statuses() == {200}


def test_the_forms_that_plugins_write_close_the_files_that_they_mean(site):
    files = dict.fromkeys(NAMES, "text")
    cases = list(enumerate(CLOSED_BY))
    top = folder_with(
        site,
        {f"{n}/{path}": text for n, rules in cases for path, text in (files | {".htaccess": rules}).items()},
    )
    closed = {
        rules: {name for name in NAMES if site.get(f"/uploads/{top}/{n}/{name}").text != "text"}
        for n, rules in cases
    }
    assert closed == CLOSED_BY


def test_rules_that_cannot_be_read_close_a_folder_and_a_pipe_holds_nothing_up(site):
    top = folder_with(site, {"mode/a.txt": "", "rules/a.txt": "", "rules/.htaccess": "", "pipe/a.txt": ""})
    site.inside(
        site.nodes[0], f"cd /srv/uploads/{top}; chmod 700 mode rules/.htaccess; mkfifo pipe/.htaccess"
    )
    seen = [site.get(f"/uploads/{top}/{name}/a.txt").status_code for name in ("mode", "rules", "pipe")]
    site.inside(site.nodes[0], f"rm -r /srv/uploads/{top}")
    assert seen == [403, 403, 403]


def access_rule(chance):
    return chance.choice(SECTIONS).format(chance.choice(RULES))


def rewrite_rule(chance):
    if chance.random() < 0.15:
        return chance.choice(OTHERS)
    conditions = chance.sample(CONDITIONS, chance.randint(0, 3))
    joined = "".join(
        f"RewriteCond {text}{chance.choice(['', ' [OR]']) if text != conditions[-1] else ''}\n"
        for text in conditions
    )
    return f"RewriteEngine On\n{joined}RewriteRule {chance.choice(REWRITES)}"


@pytest.mark.parametrize("rule", [access_rule, rewrite_rule])
def test_random_rules_close_what_apache_closes(site, rule):
    if site.app != "httpd":
        pytest.skip("Only this profile has Apache to compare with.")
    chance, files, paths = random.Random(13), {}, []
    for number in range(80):
        for folder in (f"{number}", f"{number}/inner"):
            sections = [rule(chance) for _ in range(chance.randint(0, 3))]
            files[f"{folder}/.htaccess"] = "\n".join(sections) + "\n"
        paths += [f"{number}/inner/{name}" for name in ("a.pdf", "b.png", "c.pdf")]
    top = folder_with(site, files | dict.fromkeys(paths, ""), ("/srv/uploads", "/srv/www"))
    apache, ours = (
        {path: site.get(f"{base}/{top}/{path}", site.nodes[0]).status_code for path in paths}
        for base in ("", "/uploads")
    )
    assert set(apache.values()) == {200, 403}
    assert ours == apache


def test_restored_folders_are_not_served_and_privacy_exports_are_not_kept(site):
    restored = [
        f"aws-backup-{kind}_2027-01-02T03-04-05-678Z/a.txt"
        for kind in ("restore", "lost+found", "failed-restore")
    ]
    served = ["wp-personal-data-exports/a.zip", "aws-backup-restore_diagram.png"]
    write(site, {f"/srv/uploads/{name}": "text" for name in restored + served})
    replies = [site.get(f"/uploads/{name}") for name in restored + served]
    site.inside(site.nodes[0], "rm -r /srv/uploads/aws-backup-*")
    assert [(reply.status_code, reply.headers.get("Cache-Control")) for reply in replies] == [
        *[(404, "no-store")] * 3,
        (200, "private, no-store"),
        (200, "public, max-age=300, s-maxage=25, stale-if-error=0"),
    ]
