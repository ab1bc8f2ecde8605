#!/bin/bash
# Links the folders that plugins write in to places that can be written. project/writable.py lists them.
content=$(realpath /srv/content)
url=${content#"$(realpath /srv/www)"}
mkdir -p /etc/nginx/tidegate/site.d

while read -r folder kind owner; do
    [[ -e $content/$owner && ! -L $content/$folder ]] || continue
    rule='return 404;'
    case $kind in
        public) target=/srv/uploads/$folder rule="rewrite ^$url/(.*)\$ $url/uploads/\$1 last;" ;;
        private) target=/srv/uploads/.private/$folder ;;
        local) target=/var/lib/site/$folder ;;
    esac
    if [[ $kind != local && -d $content/$folder ]] &&
        [[ -n $(find "$content/$folder" -type f ! -name '.*' ! -iname 'index.*' ! -iname web.config ! -name robots.txt -print -quit) ]]; then
        echo "$url/$folder/ holds files, which a writable folder would hide. Move them out of site/." >&2
        exit 1
    fi
    rm -rf "${content:?}/$folder"
    mkdir -p "$(dirname "$content/$folder")"
    ln -s "$target" "$content/$folder"
    # With ^~, nothing in it can reach PHP.
    echo "location ^~ $url/$folder/ { $rule }" >> /etc/nginx/tidegate/site.d/writable.conf
    if [[ $kind == local ]]; then
        setpriv --reuid site --regid site --clear-groups mkdir -p "$target"
    else
        echo "$target" >> /usr/local/lib/tidegate/wordpress/shared-folders
    fi
done < "$BUNDLE/writable"
