-- Whether a reply may be shared, and for how long. `headers` has lower-case names.
local freshness = require("tidegate.cache.freshness")
local hand_off = require("tidegate.replies.hand_off")
local request = require("tidegate.cache.request")
local settings = require("tidegate.settings").cache

local header, re_find = request.header, ngx.re.find

local M = {}

local STORED_UNMARKED = { [200] = true, [203] = true, [204] = true, [301] = true, [308] = true }
local MISSING = { [404] = true, [410] = true }
local TEMPORARY_REDIRECTS = { [302] = true, [307] = true }
-- Each is about one request or one sender, whatever lifetime it has.
local NEVER_STORED = { [206] = true, [304] = true, [401] = true, [403] = true, [406] = true, [407] = true,
    [408] = true, [429] = true }
-- An app may give its lifetime before it fails, so an outage is kept only for a moment.
local MAX_FAILURE_SECONDS = 10
-- We fetch every page without these, so they cannot select one.
local NEVER_VARIED = { ["accept-encoding"] = true, ["cookie"] = true, ["authorization"] = true }

-- The rule that gives an unmarked page its lifetime. With 0 seconds, the cache leaves the URL alone.
function M.rule_for(url)
    if re_find(url, settings.bypassed_query, "jo") then return { seconds = 0 } end
    local path = request.path(url)
    for _, rule in ipairs(settings.rules) do
        if re_find(path, rule.path, "jos") then return rule end
    end
end

function M.vary(headers)
    local names = {}
    for name in (header(headers, "vary") or ""):lower():gmatch("[^%s,]+") do
        if not NEVER_VARIED[name] then names[#names + 1] = name end
    end
    return names
end

local function credential_in(headers)
    for name in pairs(headers) do
        if re_find(name, settings.credential_reply_headers, "jo") then return name end
    end
end

local function is_stream(headers)
    local kind = header(headers, "content-type") or ""
    return kind:find("^text/event%-stream") or kind:find("^multipart/x%-mixed")
        or header(headers, "x-accel-buffering") == "no"
end

-- Returns the lifetime of a page that the app has not marked, and for how long it may be served after that.
local function assumed_terms(url, headers)
    local rule = M.rule_for(url)
    if rule and rule.is_configured then return rule.seconds, rule.seconds end
    if rawget(headers, "tidegate-lifetime") then return 0 end
    local lifetime = rule and rule.seconds or settings.default_seconds
    return lifetime, settings.purges_itself and settings.oldest_seconds or lifetime
end

function M.is_missing(status)
    return MISSING[status]
end

local function is_public_file(url)
    return re_find(request.path(url), settings.public_files, "jos")
end

-- Returns the terms on which the reply may be kept, or nil and why it may not.
function M.judge(url, status, headers)
    local terms = freshness.of(headers)
    terms.declared = terms.lifetime ~= nil
    if hand_off.is_asked(headers) then return nil, "file" end
    local is_brief = not terms.declared and (MISSING[status] or TEMPORARY_REDIRECTS[status] and is_public_file(url))
    if status >= 400 and (NEVER_STORED[status] or terms.refusal or not (terms.declared or is_brief)) then
        return nil, "error", tostring(status)
    end
    local cookie = header(headers, "set-cookie")
    if cookie then return nil, "set-cookie", cookie:match("^[^=;]*") end
    if terms.refusal then return nil, terms.refusal end
    local credential = credential_in(headers)
    if credential then return nil, "credential", credential end
    if (header(headers, "vary") or ""):find("*", 1, true) then return nil, "vary" end
    if is_stream(headers) then return nil, "stream" end
    if NEVER_STORED[status] or not (terms.declared or is_brief or STORED_UNMARKED[status]) then
        return nil, "status", tostring(status)
    end

    local lifetime, grace = terms.lifetime, 0
    if not lifetime then lifetime, grace = assumed_terms(url, headers) end
    local max_lifetime = status >= 500 and MAX_FAILURE_SECONDS
        or is_brief and settings.missing_seconds or settings.oldest_seconds
    terms.lifetime = math.min(lifetime - terms.age, max_lifetime)
    if terms.lifetime <= 0 then return nil, "no lifetime" end
    terms.grace = terms.stale_while_revalidate or grace
    terms.never_stale = terms.never_stale or status >= 500 or is_brief
    terms.is_unconfirmed = is_brief and status == 404 and not settings.purges_itself and not is_public_file(url) or nil
    return terms
end

return M
