-- What the cache holds under a key. Every entry has `born`, when its request to the app began, and
-- `tags`, by which it can be purged, in one string that starts with its `path`. It is one of:
--   a page      status, headers, body (gzipped if `gzipped`), and the terms from policy.judge
--   `vary`      the request headers that select among this URL's pages
--   `pass`      why this URL is not cacheable, so that its requests never wait for each other
local buffer = require("string.buffer")
local compress = require("tidegate.cache.compress")
local ledger = require("tidegate.cache.ledger")
local request = require("tidegate.cache.request")
local settings = require("tidegate.settings").cache

local M = {}

local MIN_COMPRESSED_BYTES = 512
local COMPRESSIBLE = [[^text/|^[^;]*(json|xml|javascript)]]
local MAX_TAG_BYTES = 16 * 1024
-- Names that are spelt already as the ledger spells them.
local PLAIN_TAGS = [[^(?:\w[\w.:-]{0,99}+(?: |$))*+$]]

-- About one connection, or meant for the node alone.
local HIDDEN = {}
for name in ([[connection keep-alive proxy-connection te transfer-encoding upgrade proxy-authenticate
    proxy-authentication-info proxy-authorization server cache-status cache-tag surrogate-control
    x-accel-buffering tidegate-editor tidegate-login tidegate-lifetime tidegate-objects]]):gmatch("%S+") do
    HIDDEN[name] = true
end
local OF_ONE_REPLY = { ["content-length"] = true, ["accept-ranges"] = true, age = true }

function M.is_passed_on(name)
    return not HIDDEN[name]
end

function M.tags(path, headers)
    local tags = request.header(headers, "cache-tag") or settings.tag_when_none
    if not ngx.re.find(tags, PLAIN_TAGS, "jo") then tags = tags:gsub(",", " "):gsub("%S+", ledger.tag_of) end
    return path .. " " .. (#tags <= MAX_TAG_BYTES and tags or ledger.ANY)
end

-- `old` is the page whose body the app has just confirmed.
function M.page(reply, terms, born, path, tags, body, old)
    local headers = {}
    for name in pairs(reply.headers) do
        if not (HIDDEN[name] or OF_ONE_REPLY[name]) then headers[name] = request.header(reply.headers, name) end
    end
    -- Unless a lifetime counts from it, nginx's own date is as good and costs nothing on a hit.
    if not terms.declared then headers.date = nil end
    -- WordPress dates a feed by its newest post, whatever else has changed in it.
    if settings.purges_itself and (headers.etag or headers["last-modified"]) then
        headers.etag, headers["last-modified"] = nil, ngx.http_time(ngx.time())
    end
    local page = {
        born = born,
        path = path,
        tags = tags,
        status = reply.status,
        headers = headers,
        fresh_until = ngx.now() + terms.lifetime,
        dated = math.floor(ngx.now() - terms.age),
        declared = terms.declared,
        grace = terms.grace,
        stale_if_error = terms.stale_if_error,
        never_stale = terms.never_stale,
        is_unconfirmed = terms.is_unconfirmed,
        has_validator = (headers.etag or headers["last-modified"]) ~= nil,
    }
    if old then
        page.body, page.gzipped, page.size = old.body, old.gzipped, old.size
    else
        page.gzipped = #body >= MIN_COMPRESSED_BYTES and not headers["content-encoding"]
            and ngx.re.find(headers["content-type"] or "", COMPRESSIBLE, "joi") ~= nil
        page.body, page.size = page.gzipped and compress.gzip(body, compress.QUICK) or body, #body
    end
    -- gzip ends with the body's checksum and size, which saves reading it again.
    page.etag = headers.etag or '"' .. ngx.md5(page.gzipped and page.body:sub(-8) or page.body):sub(1, 16) .. '"'
    return page
end

-- A worker keeps its own notes on an entry in `here`; they are not stored.
function M.encode(entry)
    local here = entry.here
    entry.here = nil
    local encoded = buffer.encode(entry)
    entry.here = here
    return encoded
end

function M.decode(encoded)
    local ok, entry = pcall(buffer.decode, encoded)
    return ok and type(entry) == "table" and entry.born and entry or nil
end

return M
