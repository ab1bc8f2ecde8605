-- Reads a request: whether the cache may answer it, and under which key.
local C = require("tidegate.libc")
local ffi = require("ffi")
local get_request = require("resty.core.base").get_request
local settings = require("tidegate.settings").cache

local text = ffi.string
local find, sub, re_find, var = string.find, string.sub, ngx.re.find, ngx.var

-- A header of our own, which a page can vary on without a copy for each browser.
local M = { DEVICE = "tidegate-device" }

local MOBILE_AGENTS = "Mobile|Android|Silk/|Kindle|BlackBerry|Opera Mini|Opera Mobi"
local MAX_HEADERS = 100
local MAX_URL_BYTES = 4096
-- With this before a cookie's name, a second cookie says that the first changes no page for now.
local IDLE = "tidegate_idle_"
local slots, overflowed = ffi.new("ngx_http_lua_ffi_table_elt_t[?]", MAX_HEADERS), ffi.new("int[1]")

-- A header that is not listed here is "unknown": it reaches the app, so it joins the key.
local ROLES = {
    ["host"] = "host",
    ["cookie"] = "cookie",
    ["accept-encoding"] = "encodings",
    ["if-none-match"] = "conditional",
    ["if-modified-since"] = "conditional",
    ["range"] = "conditional",
    ["if-match"] = "precondition",
    ["if-unmodified-since"] = "precondition",
    ["authorization"] = "authorization",
    ["content-length"] = "body",
    ["transfer-encoding"] = "body",
    ["upgrade"] = "upgrade",
}

-- Making a string of each header's name is the dearest part of a hit, so names are recognised in place.
local KNOWN_SLOTS = 1024
local known_names, known_roles = require("table.new")(KNOWN_SLOTS, 0), require("table.new")(KNOWN_SLOTS, 0)
for slot = 0, KNOWN_SLOTS - 1 do known_names[slot], known_roles[slot] = "", "" end

local function role_of(key)
    local data, size = key.data, key.len
    local slot = bit.band(size * 131 + data[0] * 31 + data[size - 1] * 7 + data[bit.rshift(size, 1)], KNOWN_SLOTS - 1)
    local name = known_names[slot]
    if #name ~= size or C.memcmp(data, name, size) ~= 0 then
        name = text(data, size)
        known_names[slot], known_roles[slot] = name, ROLES[name]
            or re_find(name, settings.credential_headers, "jo") and "authorization"
            or re_find(name, settings.ignored_headers, "jo") and "ignored"
            or "unknown"
    end
    return known_roles[slot], name
end

-- The same for a value that seldom differs from the last request's.
local function text_like(last, value)
    return #last == value.len and C.memcmp(value.data, last, #last) == 0 and last or text(value.data, value.len)
end
local last_host, last_encodings = "", ""

-- Returns the URL less its tracking parameters, and those parameters if there were any.
function M.without_tracking(url)
    local mark = find(url, "?", 1, true)
    if not mark or not re_find(url, settings.has_tracking, "jo") then return url end
    local kept, tracking = {}, {}
    for parameter in sub(url, mark + 1):gmatch("[^&]+") do
        table.insert(re_find("&" .. parameter, settings.has_tracking, "jo") and tracking or kept, parameter)
    end
    return sub(url, 1, #kept > 0 and mark or mark - 1) .. table.concat(kept, "&"),
        tracking[1] and table.concat(tracking, "&")
end

-- The name of the first cookie that could make a page personal.
local function personal_cookie(header)
    local from, to = re_find(header, settings.personal_cookie, "jo", nil, 1)
    return from and sub(header, from, to)
end

-- A cookie that names a language selects a page that its readers can share. Returns the first personal cookie
-- among the rest, and those that join the key.
local function split_keyed(line, keyed, overlooks_cookies)
    for cookie in line:gmatch("[^; ][^;]*") do
        if re_find(cookie, settings.keyed_cookie, "jo") then
            keyed = keyed and keyed .. "; " .. cookie or cookie
        elseif not overlooks_cookies and personal_cookie(cookie) then
            return personal_cookie(cookie)
        end
    end
    return nil, keyed
end

-- Fills `request` and returns true, or returns false and why the cache must stay out of it.
-- It runs on every hit, so it reads nginx's headers in place: ngx.req.get_headers() would build a table.
function M.read_headers(request, overlooks_cookies)
    local method = ngx.req.get_method()
    if method ~= "GET" and method ~= "HEAD" then return false, "method" end
    local r = get_request()
    local count = C.ngx_http_lua_ffi_req_get_headers_count(r, MAX_HEADERS, overflowed)
    if overflowed[0] ~= 0 then return false, "too many headers" end
    C.ngx_http_lua_ffi_req_get_headers(r, slots, count, 0)

    local host, encodings, conditional, unknown, keyed = nil, "", false, nil, nil
    for i = 0, count - 1 do
        local value, role, name = slots[i].value, role_of(slots[i].key)
        if role == "ignored" then -- luacheck: ignore 542 (the commonest role comes first)
        elseif role == "host" then
            host = text_like(last_host, value)
            last_host = host
        elseif role == "encodings" then
            encodings = text_like(last_encodings, value)
            last_encodings = encodings
        elseif role == "conditional" then
            conditional = true
        elseif role == "cookie" then
            local line = text(value.data, value.len)
            local cookie = personal_cookie(line)
            if cookie then cookie, keyed = split_keyed(line, keyed, overlooks_cookies) end
            if cookie then return false, "cookie", cookie end
        elseif role == "unknown" then
            unknown = unknown or {}
            unknown[#unknown + 1] = name
        elseif role == "authorization" then
            return false, role, name
        elseif text(value.data, value.len) ~= "0" then
            return false, role
        end
    end
    if not host then return false, "url" end
    request.host, request.encodings, request.conditional, request.unknown = host, encodings, conditional, unknown
    request.cookies, request.is_plain = keyed, not (conditional or unknown or keyed)
    return true
end

-- After its headers, gives `request` its key. Returns false if the URL is too long for one.
function M.read_url(request)
    local url, tracking = M.without_tracking(var.request_uri)
    if #url > MAX_URL_BYTES then return false end
    local key, unknown = request.host .. url, request.unknown
    if unknown then
        table.sort(unknown)
        key = key .. "\n" .. table.concat(unknown, ",")
    end
    if request.cookies then key = key .. "\n" .. request.cookies end
    request.key, request.url, request.tracking = key, url, tracking
    return true
end

-- As WordPress's wp_is_mobile() tells.
local function device(headers)
    local hint, agent = M.header(headers, "sec-ch-ua-mobile"), M.header(headers, "user-agent") or ""
    return (hint == "?1" or not hint and re_find(agent, MOBILE_AGENTS, "jo")) and "mobile" or nil
end

function M.header(headers, name)
    if name == M.DEVICE then return device(headers) end
    local value = rawget(headers, name)
    return type(value) == "table" and table.concat(value, ", ") or value
end

-- The key of the variant that these request headers select.
function M.variant_key(key, names, headers)
    local parts = { key }
    for _, name in ipairs(names) do
        local value = M.header(headers, name)
        parts[#parts + 1] = value and name .. ":" .. value or name
    end
    return table.concat(parts, "\n\n")
end

-- A URL's path in one spelling, for rules and purges.
function M.path(url)
    return (ngx.unescape_uri((url:match("^[^?#]*"):gsub("%+", "%%2B"))):gsub("//+", "/"))
end

function M.has_only_idle_cookies()
    local line = "; " .. (var.http_cookie or "")
    if not find(line, IDLE, 1, true) then return false end
    for cookie in line:gmatch("[^; ][^;]*") do
        local name = not re_find(cookie, settings.keyed_cookie, "jo") and personal_cookie(cookie)
        if name and not find(line, "; " .. IDLE .. name .. "=1", 1, true) then return false end
    end
    return true
end

-- With those that match the pattern `also`.
function M.personal_cookies(also)
    local kept = {}
    for cookie in (var.http_cookie or ""):gmatch("[^; ][^;]*") do
        if personal_cookie(cookie) or also and re_find(cookie, also, "jo") then kept[#kept + 1] = cookie end
    end
    return kept[1] and table.concat(kept, "; ")
end

-- With `only_cookies` set, the app never sees any other.
function M.strip_cookies()
    if settings.strips_cookies then ngx.req.set_header("Cookie", M.personal_cookies(settings.unstripped_cookie)) end
end

return M
