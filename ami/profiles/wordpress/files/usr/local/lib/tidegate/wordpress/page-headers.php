<?php
// Tells nginx what a page read, whether it may be kept, and how the object cache did.

namespace Tidegate;

// Keeps this page from visitors whose cookies the cache would otherwise overlook.
function vary_on_cookies(): void
{
    static $is_noted = false;
    $is_noted || headers_sent() || header('Vary: Cookie', false);
    $is_noted = true;
}

function send_page_headers(): void
{
    global $wp_object_cache;
    // A site can turn the object cache off with WordPress's own filter.
    $is_tracked = $wp_object_cache instanceof Cache;
    $is_tracked && header("Tidegate-Objects: $wp_object_cache->shared_hits $wp_object_cache->shared_misses");
    $is_protected = did_action('wp') && is_singular() && !empty(get_queried_object()->post_password);
    // The constant is how plugins ask any page cache to keep out.
    if ($is_protected || Store::$is_distrusted || defined('DONOTCACHEPAGE') && DONOTCACHEPAGE) {
        preg_grep('/^cache-control:.*no-store/i', headers_list()) || header('Cache-Control: no-store, private');
    }
    // WordPress had marked this reply private as a 404, before it became a redirect or a plugin's page.
    if (Reads::$is_not_found && !in_array(http_response_code(), [404, 410], true)) {
        preg_grep('/^cache-control:/i', headers_list()) || header('Cache-Control: no-store, private');
    }
    if (Reads::is_for_cache()) {
        // After a flush() the page goes on reading, so it is purged by any change.
        header('Cache-Tag: ' . ($is_tracked && did_action('shutdown') ? implode(' ', Reads::of_page()) : 'any'), false);
        http_response_code() === 404 && !Reads::$is_not_found && header('Tidegate-Lifetime: required');
    } else {
        send_idle_cookie();
    }
}

if (PHP_SAPI !== 'cli') {
    header_register_callback(send_page_headers(...));
}

if (Reads::is_for_cache()) {
    // The buffer holds the headers back until the page is whole.
    ob_start();
    // The cache holds back the browser's name, and says only what kind of device it is.
    add_filter('wp_is_mobile', function () {
        static $is_noted = false;
        $is_noted = $is_noted || headers_sent() || header('Vary: Tidegate-Device', false) || true;
        return ($_SERVER['HTTP_TIDEGATE_DEVICE'] ?? '') === 'mobile';
    }, PHP_INT_MIN);
    // Polylang can pick the home page's language from the browser and the referrer, so the visitor asks in person.
    add_action('plugins_loaded', function () {
        if (
            $_SERVER['REQUEST_URI'] === '/' && defined('POLYLANG_VERSION') && !empty(get_option('polylang')['browser'])
        ) {
            http_response_code(406);
            exit;
        }
    }, PHP_INT_MIN);
}
