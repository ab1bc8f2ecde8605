#!/bin/bash
# The config's [php] options, read after ours.
[[ -s $BUNDLE/php.ini ]] || exit 0
for server in cli fpm; do install -m 644 "$BUNDLE/php.ini" "/etc/php/8.4/$server/conf.d/zz-site.ini"; done
php "$AMI/profiles/php-runtime/check-options.php" "$BUNDLE/php.ini"
