-- What the cache learns from a request that went past it to the app.
local detour = require("tidegate.replies.detour")
local leases = require("tidegate.gate.lease")
local ledger = require("tidegate.cache.ledger")
local policy = require("tidegate.cache.policy")
local private_paths = require("tidegate.cache.private_paths")
local request = require("tidegate.cache.request")
local settings = require("tidegate.settings").cache
local unconfirmed = require("tidegate.cache.unconfirmed")

local var = ngx.var

local SAFE = { GET = true, HEAD = true, OPTIONS = true, TRACE = true }
-- The app has done nothing yet: it asks for the same request elsewhere.
local SENT_ELSEWHERE = { [301] = true, [307] = true, [308] = true }

-- With the headers that nginx hides from visitors.
local function app_headers()
    local headers = ngx.resp.get_headers(0)
    headers["surrogate-control"] = var.upstream_http_surrogate_control
    headers["tidegate-lifetime"] = var.upstream_http_tidegate_lifetime
    headers["x-accel-buffering"] = var.upstream_http_x_accel_buffering
    return headers
end

-- RFC 9111 4.4: the request's own URL, and those of the same host that the reply names.
local function mark_changed(headers, prefix)
    local url, at = var.request_uri, ledger.now()
    local news = { [prefix .. ledger.tag_of(url)] = at, [ledger.sender_tag(var.viewer_address)] = at }
    for _, name in ipairs({ "location", "content-location" }) do
        local target = request.header(headers, name) or "//"
        local host, path = target:match("^%a*:?//([^/?#]*)/?(.*)")
        if host then
            path = "/" .. path
        else
            path = target:find("^/") and target or target:find("^[^?#]") and url:match("^[^?]*/") .. target or url
            repeat
                local count
                path, count = path:gsub("/%.(/)", "%1"):gsub("/[^/?]+/%.%./", "/", 1)
            until count == 0
        end
        if not host or host == var.http_host then news[prefix .. ledger.tag_of(path)] = at end
    end
    ledger.merge(news)
end

-- The sender's next request may reach another node, so the redirect waits until all have heard.
local function hold_redirect(headers)
    return detour.take("@after_change", "/changed", headers, ngx.status)
end

-- A detour hangs up on the app, which would end a script at its next output.
local function has_no_more_to_say()
    local lease = ngx.ctx.ticket and ngx.ctx.ticket.lease
    return var.upstream_http_content_length or not (lease and leases.is_script_running(lease))
end

-- Returns a function if the reply must take a detour.
return function()
    local status, passed = ngx.status, ngx.ctx.passed
    if passed and passed.unconfirmed then
        unconfirmed.learn(passed.unconfirmed, var.viewer_address, status)
    elseif passed then
        -- This reply saw the visitor's headers, so it cannot be kept. The next request will fetch one that can.
        local terms = not (passed.marker and passed.marker.retry_at) and policy.judge(passed.url, status, app_headers())
        if terms and not terms.is_unconfirmed then
            private_paths.remove(passed.url)
            if passed.marker then passed.marker.retry_at = 0 end
        end
    elseif not (settings.purges_itself or SAFE[ngx.req.get_method()] or SENT_ELSEWHERE[status] or status >= 400) then
        -- An app that ignored the method answers with the page and its lifetime. Then nothing changed.
        local headers = app_headers()
        local terms = status == 200 and policy.judge(var.request_uri, status, headers)
        if terms and terms.declared then return end
        mark_changed(headers, terms and ledger.MAYBE_CHANGED or ledger.CHANGED)
        local is_followed = status == 302 or status == 303
        return is_followed and not request.personal_cookies() and not var.http_authorization and has_no_more_to_say()
            and hold_redirect
    end
end
