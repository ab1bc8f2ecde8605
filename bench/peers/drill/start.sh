#!/bin/bash
# Ends all of Tidegate on this node but its object cache, and serves the same site with a tuned fastcgi_cache.
# The argument is the seconds for which a story is fresh.
set -euo pipefail

# It stands for the object cache plugin that such a site has. This file tells it where memcached is.
objects=/run/tidegate-nginx/objects
state=$(sed 's/"reads":false/"reads":true/' $objects/state.json)
systemctl stop tidegate-{agent,lifecycle,app,jobs}.service tidegate-jobs.socket nginx.service
install -d -m 755 $objects
echo "$state" > $objects/state.json
rm /srv/site/wp-content/mu-plugins/tidegate.php
# WordPress's database login is for the site's group.
usermod --append --groups site www-data
cp /opt/peers/tuned-pool.conf /etc/php/8.4/fpm/pool.d/zz-tuned.conf
sed -i "s/STORY_SECONDS/$1/" /opt/peers/tuned.conf
find /srv/site/wp-content/themes/ /srv/site/wp-includes/{blocks,js/dist/script-modules} -type f \
    \( -name '*.min.css' -o -name '*.min.js' \) -exec gzip --best --keep --force {} +

# nginx's own worker_rlimit_nofile fails above the hard limit, and leaves 1,024 files. Past those it answers 500.
# Its priority is that of Tidegate's nginx.
cat > /run/systemd/system/peer-nginx.service <<UNIT
[Service]
Type=forking
ExecStart=/usr/sbin/nginx -c /opt/peers/tuned.conf
KillSignal=SIGKILL
LimitNOFILE=65536
CPUWeight=1000
Nice=-20
UNIT
cat > /run/systemd/system/peer-app.service <<UNIT
[Service]
Type=notify
ExecStart=/usr/sbin/php-fpm8.4 --nodaemonize
KillSignal=SIGKILL
RuntimeDirectory=php
UNIT
systemctl daemon-reload
systemctl start peer-app peer-nginx
