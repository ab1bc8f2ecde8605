-- Finishes a reply in one of detours.conf's locations, with the headers that the app gave it.
local buffer = require("string.buffer")
local edge = require("tidegate.replies.edge")

local var = ngx.var

local M = {}

-- A header filter can leave its location only by way of an error page.
local ERROR_PAGES = { ["@hand_off"] = 470, ["@after_change"] = 471 }
-- These describe the app's own body, which is dropped.
local OF_THE_BODY = {
    ["content-length"] = true, ["content-encoding"] = true, ["content-range"] = true, ["accept-ranges"] = true,
    ["transfer-encoding"] = true, ["connection"] = true, ["keep-alive"] = true, ["etag"] = true,
    ["last-modified"] = true,
}

-- With no `status`, the location's own stands.
function M.take(location, uri, headers, status)
    local kept = {}
    for name, value in pairs(headers) do
        if not OF_THE_BODY[name] then kept[name] = value end
    end
    -- ngx.ctx does not survive the move.
    var.detour_uri, var.detour_reply = uri, buffer.encode({ headers = kept, status = status })
    if ngx.get_phase() == "header_filter" then return ngx.exit(ERROR_PAGES[location]) end
    return ngx.exec(location)
end

function M.restore_headers()
    local reply = buffer.decode(var.detour_reply)
    if reply.status then
        ngx.status = reply.status
    elseif ngx.status >= 400 then
        -- An error page must not be saved as the file.
        reply.headers = { ["set-cookie"] = reply.headers["set-cookie"], ["cache-control"] = "no-store" }
    elseif (ngx.header["content-type"] or ""):find("^multipart/byteranges") then
        reply.headers["content-type"] = nil
    end
    for name, value in pairs(reply.headers) do ngx.header[name] = value end
    edge.keep_out()
end

return M
