#!/bin/bash
# In every layout, /srv/site is WordPress's own folder, /srv/content its wp-content, /srv/www the web root,
# and /srv/code the project's site/. project/layout.py has refused any other layout.
here=$AMI/profiles/wordpress
ours=/usr/local/lib/tidegate/wordpress
site=$BUNDLE/site

add_locked() {
    if [[ -d $BUNDLE/wordpress ]]; then bash "$here/locked.sh" "$@"; fi
}

if [[ -f $site/config/application.php && -f $site/web/index.php ]]; then
    cp -r "$site" /srv/code
    rmdir /srv/site
    ln -s code/web/wp /srv/site
    ln -s code/web /srv/www
    ln -s code/web/app /srv/content
    add_locked /srv/code/web/wp /srv/code/web/app
    install -D -m 644 "$here/bedrock.conf" /etc/nginx/tidegate/site.d/bedrock.conf
else
    ln -s site /srv/www
    ln -s site/wp-content /srv/content
    if [[ -f $site/wp-settings.php ]]; then
        cp -r "$site/." /srv/site
        ln -s site /srv/code
        add_locked /srv/site
    else
        [[ -f $BUNDLE/wordpress/core.zip ]] || cp -rL /usr/share/wordpress/. /srv/site
        add_locked /srv/site
        content=/srv/site/wp-content
        mkdir -p /srv/code "$content"/{themes,plugins,mu-plugins,languages}
        # Themes and plugins may sit in site/ or in site/wp-content/. One of ours by the same name goes whole.
        for folder in themes plugins mu-plugins languages; do
            for item in "$site/$folder"/* "$site/wp-content/$folder"/*; do
                rm -rf "${content:?}/$folder/${item##*/}"
            done
            if [[ -d $site/$folder ]]; then cp -r "$site/$folder" "$content/"; fi
        done
        if [[ -d $site/wp-content ]]; then cp -r "$site/wp-content/." "$content"; fi
        if [[ -d $site/public ]]; then cp -r "$site/public/." /srv/site; fi
        # The rest, such as the code of jobs, stays outside the web root.
        ln -s "$content" "$content"/{themes,plugins,mu-plugins,languages} /srv/code/
        ln -s /srv/site /srv/code/public
        for item in "$site"/* "$site"/.[!.]*; do
            if [[ -e $item && ! -L /srv/code/${item##*/} ]]; then cp -r "$item" /srv/code/; fi
        done
    fi
fi

bash "$AMI/steps/build.sh" /srv/code
if [[ ! -f /srv/site/wp-settings.php ]]; then
    echo "composer.lock put no WordPress in site/web/wp. Require roots/wordpress, as Bedrock does." >&2
    exit 1
fi

rm -f /srv/www/constants.php
if [[ -f $site/constants.php ]]; then
    php -l "$site/constants.php"
    install -m 644 "$site/constants.php" "$ours/constants.php"
fi
cp "$ours/config.php" /srv/www/wp-config.php
# WP-CLI looks for wp-config.php above this path as it is written, so it must hold no link.
echo "path: $(realpath /srv/site)" > "$ours/wp-cli.yml"
mkdir -p /srv/content/mu-plugins
ln -s "$ours/plugin.php" /srv/content/mu-plugins/tidegate.php
ln -s "$ours/db-version.php" /srv/content/mu-plugins/tidegate-db-version.php
# A site's own were written for its old host's servers.
rm -f /srv/content/{advanced-cache,db,object-cache}.php
ln -s "$ours"/drop-ins/* /srv/content/
rm -rf /srv/content/uploads
ln -s /srv/uploads /srv/content/uploads
bash -euo pipefail "$here/writable.sh"
