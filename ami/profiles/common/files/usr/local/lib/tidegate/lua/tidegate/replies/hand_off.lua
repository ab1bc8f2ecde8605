-- Serves the file that an app names in X-Accel-Redirect or X-Sendfile, if it is among the shared files.
local detour = require("tidegate.replies.detour")

local M = {}

-- The uploads by their URL or by a path on the node. PRIVATE_DIR is their folder .private.
local IN_UPLOADS = [[^(?:/srv|(?:/srv/(?:site|www|code|code/web))?/(?:wp-content|app))?/uploads(/.+)$]]
local HIDDEN_FOLDER = [[^/\.(?!private/)|/\.\.(/|$)|[\x00-\x1f]|/$]]

-- `headers` has lower-case names.
function M.is_asked(headers)
    return (rawget(headers, "x-accel-redirect") or rawget(headers, "x-sendfile")) ~= nil
end

local function last(value)
    return type(value) == "table" and value[#value] or value
end

local function path_in_uploads(headers)
    local url = last(rawget(headers, "x-accel-redirect"))
    local path = url and ngx.unescape_uri((url:match("^[^?]*"):gsub("%+", "%%2B"))) or last(headers["x-sendfile"])
    local found = ngx.re.match(ngx.re.gsub(path, [[/(\.?/)+]], "/", "jo"), IN_UPLOADS, "jos")
    if found and not ngx.re.find(found[1], HIDDEN_FOLDER, "jo") then return found[1] end
    ngx.log(ngx.WARN, "the app handed off a file outside UPLOADS_DIR and PRIVATE_DIR: ", ngx.escape_uri(path, 0))
end

function M.serve(headers)
    local path = path_in_uploads(headers)
    headers["x-accel-redirect"], headers["x-sendfile"] = nil, nil
    -- The app decided for this visitor alone.
    headers["cache-control"] = rawget(headers, "cache-control") or "private"
    -- PHP's default, which a file's own extension knows better than.
    if rawget(headers, "content-type") == "text/html; charset=UTF-8" then headers["content-type"] = nil end
    return detour.take("@hand_off", path and "/file" .. ngx.escape_uri(path, 0) or "/nowhere", headers)
end

return M
