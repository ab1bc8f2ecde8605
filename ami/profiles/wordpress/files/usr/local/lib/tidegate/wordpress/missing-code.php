<?php
// Names the active plugins and themes that this image lacks. Only WordPress knows where it looks for them.

// No plugin or theme is loaded, since one may fail for want of another.
define('WP_INSTALLING', true);
define('WP_DISABLE_FATAL_ERROR_HANDLER', true);

function tidegate_name_missing_code(): never
{
    $plugins = array_filter(
        (array) get_option('active_plugins', []),
        fn($file) => is_string($file) && $file !== '' && !is_file(WP_PLUGIN_DIR . "/$file"),
    );
    // Pages use the parent that the database names, and wp-admin the one that the theme does.
    $themes = array_filter(
        array_unique([get_stylesheet(), get_template(), wp_get_theme()->get_template()]),
        fn($name) => $name && !is_file(get_theme_root($name) . "/$name/style.css"),
    );
    $missing = ['plugins' => array_values($plugins), 'themes' => array_values($themes)];
    exit("\ntidegate-missing " . json_encode($missing, JSON_INVALID_UTF8_SUBSTITUTE) . "\n");
}

$wp_filter['plugins_loaded'][PHP_INT_MIN][] = ['function' => 'tidegate_name_missing_code', 'accepted_args' => 0];

require '/srv/site/wp-load.php';
