#!/bin/bash
# bash locked.sh DIR [CONTENT]: unpacks what tidegate.lock pins, and installs `wp`.
# WordPress goes in DIR, unless the site brings its own. The rest goes in CONTENT, by default DIR/wp-content.
# It reads only $BUNDLE/wordpress, whose files were checked against the lock as the bundle was made.
set -euo pipefail
shopt -s nullglob
downloads=$BUNDLE/wordpress
root=$1
content=${2:-$root/wp-content}

# Python's zipfile makes no links, and writes nothing outside the folder.
unpack() { python3 -m zipfile --extract "$1" "$2"; }

if [[ -f $downloads/core.zip ]]; then
    mkdir -p "$root"
    scratch=$(mktemp --directory --tmpdir="$root")
    unpack "$downloads/core.zip" "$scratch"
    cp --recursive --link --force "$scratch/wordpress/." "$root"
    rm -r "$scratch"
fi

running=()
for folder in plugins themes; do
    mkdir -p "$content/$folder"
    for zip in "$downloads/$folder"/*.zip; do
        # WordPress comes with some, such as Akismet.
        rm -rf "${content:?}/$folder/$(basename "$zip" .zip)"
        unpack "$zip" "$content/$folder" &
        running+=($!)
    done
done
for pid in "${running[@]}"; do wait "$pid"; done

for folder in languages languages/plugins languages/themes; do
    for zip in "$downloads/$folder"/*.zip; do unpack "$zip" "$content/$folder"; done
done

install -m 755 "$downloads/wp-cli.phar" "${WP_CLI_PATH:-/usr/local/bin/wp}"
