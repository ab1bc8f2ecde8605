<?php
// Prints, on its last line, the salts that the site's own constants.php defines.

const TIDEGATE_CONFIG_ONLY = true;
const ABSPATH = '/srv/site/';
require '/srv/www/wp-config.php';

$is_salt = fn($name) => preg_match('/^(AUTH|SECURE_AUTH|LOGGED_IN|NONCE|SECRET)_(KEY|SALT)$/', $name);
$salts = array_filter(get_defined_constants(true)['user'], $is_salt, ARRAY_FILTER_USE_KEY);
echo "\n", json_encode(array_map(strval(...), $salts), JSON_THROW_ON_ERROR);
