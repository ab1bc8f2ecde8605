<?php
isset($_GET['fields']) && exit(count($_POST) . ' ' . ini_get('memory_limit'));
isset($_GET['download']) && exit(header('X-Sendfile: ' . wp_upload_dir()['basedir'] . '/edd/book.txt'));
