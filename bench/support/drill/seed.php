<?php
// Fills a new WordPress with $posts posts and $readers subscribers, and $photos photographs, five to a post.
// It prints everyone's login.

function paragraph(): string
{
    $words = array_map(fn() => base_convert((string) (mt_rand(1, 60) ** 3 * 7919), 10, 36), range(1, 90));
    return '<!-- wp:paragraph --><p>' . implode(' ', $words) . '.</p><!-- /wp:paragraph -->';
}

// Noise, which no compression shrinks, in a JPEG of about 300 KB.
function photograph(): string
{
    $image = imagecreatetruecolor(800, 600);
    for ($pixel = 0; $pixel < 800 * 600; $pixel++) {
        imagesetpixel($image, $pixel % 800, intdiv($pixel, 800), mt_rand(0, 0xffffff));
    }
    ob_start();
    imagejpeg($image, quality: 77);
    return ob_get_clean();
}

function figure(int $photo): string
{
    return '<!-- wp:image --><figure class="wp-block-image">'
        . "<img src=\"/wp-content/uploads/photo-$photo.jpg\" alt=\"\"/></figure><!-- /wp:image -->";
}

function login(int $user): array
{
    $cookie = $_COOKIE[LOGGED_IN_COOKIE] = wp_generate_auth_cookie($user, time() + DAY_IN_SECONDS, 'logged_in');
    wp_set_current_user($user);
    return ['cookie' => LOGGED_IN_COOKIE . '=' . rawurlencode($cookie), 'nonce' => wp_create_nonce('wp_rest')];
}

mt_srand(1);
$jpeg = photograph();
for ($photo = 0; $photo < $photos; $photo++) {
    file_put_contents("/srv/uploads/photo-$photo.jpg", $jpeg . $photo);
}
$categories = array_map(fn($n) => wp_insert_term("Section $n", 'category')['term_taxonomy_id'], range(1, 20));
$wpdb->query('START TRANSACTION');
foreach (range(1, $posts) as $n) {
    $date = gmdate('Y-m-d H:i:s', time() - $n * 6 * HOUR_IN_SECONDS);
    $illustrated = array_map(fn($k) => figure((5 * ($n - 1) + $k) % $photos) . paragraph(), range(0, 4));
    $wpdb->insert($wpdb->posts, [
        'post_author' => 1,
        'post_name' => "story-$n",
        'post_title' => "Story $n",
        'post_content' => paragraph() . paragraph() . '<!-- wp:more --><!--more--><!-- /wp:more -->' . implode($illustrated),
    ] + array_fill_keys(['post_date', 'post_date_gmt', 'post_modified', 'post_modified_gmt'], $date));
    $wpdb->insert($wpdb->term_relationships, ['object_id' => $wpdb->insert_id, 'term_taxonomy_id' => $categories[$n % 20]]);
}
$wpdb->query('COMMIT');
wp_update_term_count_now($categories, 'category');
$wpdb->query("ANALYZE TABLE $wpdb->posts, $wpdb->term_relationships");
$wpdb->query('CREATE TABLE drill_jobs (id SERIAL, token TEXT)');
update_option('moderation_notify', 0);
// Checks for updates cannot reach out of the rehearsal, and only Tidegate's nodes would run them.
_set_cron_array([]);

// The toolbar greets each reader by this name, which no other page shows.
$subscriber = fn($n) => wp_insert_user(['user_login' => "reader$n", 'user_pass' => wp_generate_password(), 'display_name' => "private-$n-marker"]);
echo json_encode(['editor' => login(1), 'readers' => array_map(login(...), array_map($subscriber, range(0, $readers - 1)))]);
