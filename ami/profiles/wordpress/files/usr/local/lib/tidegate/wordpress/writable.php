<?php
// Makes the shared folders that writable.sh has linked to. An import or a restore can take them away.
// Visitors' pages leave it to wp-admin and WP-Cron, and so never wait for EFS on this account.

if ((is_admin() && !wp_doing_ajax() || PHP_SAPI === 'cli' && !wp_installing()) && is_file(__DIR__ . '/shared-folders')) {
    array_map(wp_mkdir_p(...), file(__DIR__ . '/shared-folders', FILE_IGNORE_NEW_LINES));
}
