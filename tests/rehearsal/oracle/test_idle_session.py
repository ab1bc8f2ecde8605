from hashlib import md5

import pytest
import requests

from tests.support import oracle

pytestmark = pytest.mark.rehearsal


def test_a_shopper_gets_cached_articles_only_while_the_session_is_idle(site):
    paths = ["/story-2/", "/story-2/?price", "/story-2/?form"]
    shopper = requests.Session()
    shopper.cookies[f"wp_woocommerce_session_{md5(site.url.encode()).hexdigest()}"] = "t_1"
    oracle.warm(site, paths)

    def cached_while_holding(keys):
        shopper.get(f"{site.url}/robots.txt/?holds={keys}&preview", allow_redirects=False)
        return [path for path in paths if "hit" in shopper.get(site.url + path).headers["Cache-Status"]]

    for busy in ("cart", "wc_notices", "a_plugins_currency"):
        assert cached_while_holding("customer,chosen_payment_method") == ["/story-2/"]
        assert cached_while_holding(f"customer,{busy}") == []
