<?php
// Run in php-fpm by `up --watch`, for the changed files that are listed beside it.
foreach (explode("\0", file_get_contents(__DIR__ . '/forget.list')) as $file) {
    opcache_invalidate($file, true);
}
function_exists('apcu_clear_cache') && apcu_clear_cache();
echo 'forgotten';
