-- Serves an upload from this node's copy of it. This blocks on NFS, so only the uploads' own nginx may run it.
--
-- A copy's key holds the file's version, so nothing has to remove the copy of a file that has changed.
local C = require("tidegate.libc")
local obey_htaccess = require("tidegate.htaccess")
local statx = require("tidegate.statx")

local var = ngx.var

local M = {}

local SOURCE = "unix:/run/tidegate-files/source.sock"
-- Past this many requests in that time, a file's version is remembered and the server is not asked.
local HOT_REQUESTS, CACHE_SECONDS = 10, 1
local O_NONBLOCK = 2048

local versions = ngx.shared.upload_versions

-- Nil unless it is a regular file. NFS answers a stat from its cache for up to a minute, but never an open.
local function read_version(path)
    local file = C.open(path, O_NONBLOCK)
    if file < 0 then return nil end
    local status = statx.of_open_file(file)
    C.close(file)
    if not status then return nil end
    -- Unlike the time of modification, no copy or restore can keep this one.
    return ("%x.%x-%x"):format(tonumber(status.changed), status.changed_ns, tonumber(status.size))
end

local function version_of(path)
    local is_hot = (versions:incr("requests " .. path, 1, 0, CACHE_SECONDS) or 0) > HOT_REQUESTS
    local version = is_hot and versions:get(path)
    if not version then
        version = read_version(path)
        versions:set(path, version, CACHE_SECONDS)
    end
    return version
end

-- Returns if nginx should open the file itself.
function M.choose()
    local path, method = var.request_filename, ngx.req.get_method()
    local is_source = var.server_addr == SOURCE
    if not is_source then obey_htaccess() end
    if method ~= "GET" and method ~= "HEAD" then return end
    local version = (is_source and read_version or version_of)(path)
    if not version then return end
    -- nginx cannot give several ranges from slices, and a copy would outlast a privacy export.
    if is_source or (var.http_range or ""):find(",", 1, true) or path:find("/wp-personal-data-exports/", 1, true) then
        -- nginx ends a reply whose slices differ in this.
        ngx.header["ETag"] = '"' .. version .. '"'
        return
    end
    var.upload_key = path .. " " .. version
    return ngx.exec("@copy")
end

return M
