<?php
// Does in small what real plugins do, and tells no cache about any of it.

// A shop keeps stock in a post's meta, and a sale changes it by SQL of its own.
add_filter('the_content', fn($text) => $text . '<p>stock ' . get_post_meta(get_the_ID(), '_stock', true) . '</p>');
add_action('admin_post_nopriv_buy', function () {
    global $wpdb;
    $wpdb->query($wpdb->prepare(
        "UPDATE $wpdb->postmeta SET meta_value = meta_value - 1 WHERE post_id = %d AND meta_key = '_stock'",
        $_POST['id'],
    ));
});
add_action('init', function () {
    register_post_type('order', ['supports' => ['comments']]);
    register_post_type('form');
});
add_action('admin_post_nopriv_order', function () {
    $meta = array_fill_keys(array_map(fn($n) => "_field_$n", range(1, 40)), 'x');
    $order = wp_insert_post(
        ['post_type' => 'order', 'post_status' => 'publish', 'post_title' => 'Order', 'meta_input' => $meta],
    );
    wp_insert_comment(['comment_post_ID' => $order, 'comment_type' => 'order_note', 'comment_content' => 'Paid']);
});

// Settings with a screen of their own, and by Ajax.
add_action('admin_menu', fn() => add_menu_page('Hours', 'Hours', 'manage_options', 'hours', function () {
    isset($_POST['hours']) && update_option('hours', $_POST['hours']);
}));
add_action('wp_ajax_hours', fn() => update_option('hours', $_POST['hours']));
add_action('wp_footer', fn() => print('<p>hours ' . get_option('hours') . ', banner ' . get_option('banner') . '</p>'));

// A page that is hidden from strangers behind a 404.
add_action('template_redirect', function () {
    if (str_starts_with($_SERVER['REQUEST_URI'], '/hidden')) {
        isset($_COOKIE['member']) && wp_die('for members', '', 200);
        nocache_headers();
    }
}, 0);

// A page that takes the place of a 404, and relies on WordPress having marked that private.
add_action('template_redirect', function () {
    if ($_SERVER['REQUEST_URI'] === '/ticket/') {
        status_header(200);
        exit(bin2hex(random_bytes(8)));
    }
}, 0);

// Redirects in a table of their own.
add_action('template_redirect', function () {
    global $wpdb;
    if (!get_option('has_tables') || isset($_GET['queries'])) {
        return;
    }
    $rule = $wpdb->prepare('WHERE match_url = %s', $_SERVER['REQUEST_URI']);
    if ($target = $wpdb->get_var("SELECT target FROM wp_redirects $rule")) {
        $wpdb->query("UPDATE wp_redirects SET used = used + 1 $rule");
        wp_redirect($target, 301) && exit;
    }
}, 0);

add_shortcode('form', fn($it) => '<p>form ' . get_post_meta($it['id'], '_fields', true) . '</p>');
add_shortcode(
    'details',
    fn($it) => '<p>' . get_term_meta(1, 'colour', true) . get_user_meta(1, 'phone', true) . '</p>',
);
add_shortcode('weather', fn() => '<p>weather ' . (get_transient('weather') ?: get_option('weather')) . '</p>');
add_shortcode(
    'cheapest',
    fn() => implode(
        ' ',
        wp_list_pluck(
            get_posts(['meta_key' => '_price', 'orderby' => 'meta_value_num', 'order' => 'ASC', 'numberposts' => 1]),
            'post_name',
        ),
    ),
);
// A value that it caches, and drops when its table changes.
add_shortcode('notices', function () {
    global $wpdb;
    if (false === $notices = wp_cache_get('all', 'notices')) {
        wp_cache_set('all', $notices = $wpdb->get_col('SELECT text FROM wp_notices ORDER BY id'), 'notices');
    }
    return '<p>notices ' . implode(' ', $notices) . '</p>';
});
add_action('admin_post_nopriv_notice', function () {
    $GLOBALS['wpdb']->insert('wp_notices', ['text' => $_POST['text']]);
    wp_cache_delete('all', 'notices');
});

// A page builder, which writes a page's styles as it renders and deletes them all now and then.
add_shortcode('built', function () {
    $file = wp_upload_dir()['basedir'] . '/page.css';
    is_file($file) || file_put_contents($file, 'body{}');
});
add_action('admin_post_regenerate', function () {
    unlink(wp_upload_dir()['basedir'] . '/page.css');
    do_action('elementor/core/files/clear_cache');
});

add_shortcode('device', fn() => wp_is_mobile() ? 'for a phone' : 'for a desktop');
// A language plugin sets its cookie by script if pages are cached, and by header if not.
add_shortcode('language', function () {
    WP_CACHE || setcookie('pll_language', 'en');
    return 'in ' . ($_COOKIE['pll_language'] ?? 'en');
});

// A counter of views, whose key an SEO plugin reads with all the others, and a log of every request.
add_action(
    'admin_post_nopriv_view',
    fn() => update_post_meta($_POST['id'], 'views', (int) get_post_meta($_POST['id'], 'views', true) + 1),
);
add_action('wp_head', fn() => is_single() && get_post_custom());
add_action(
    'shutdown',
    fn() => get_option('logs_requests')
        && $GLOBALS['wpdb']->insert('wp_visits', ['url' => $_SERVER['REQUEST_URI'] ?? '']),
);

add_action('wp_ajax_nonce', fn() => exit(wp_create_nonce($_GET['for'])));
// Runs a test's code in a visitor's request, and prints what it returns.
add_action('admin_post_nopriv_eval', fn() => exit(json_encode(eval(wp_unslash($_POST['code'])))));
isset($_GET['queries']) && add_action('shutdown', fn() => print("\nqueries " . get_num_queries()), 0);
