-- What is on this node's disk, and what the bake noted of it in node/static_files/index.py's format.
local C = require("tidegate.libc")
local ffi = require("ffi")

-- Unlike stat's, this structure is the same on every architecture.
ffi.cdef([[
typedef struct {
    uint32_t before_mode[7]; uint16_t mode, spare; uint64_t inode, size, before_time[8];
    int64_t modified; uint64_t rest[17];
} tidegate_statx;
int statx(int folder, const char *path, int flags, unsigned int mask, tidegate_statx *result);
]])
local AT_FDCWD, STATX_BASIC_STATS, S_IFMT, S_IFREG = -100, 0x7ff, 0xf000, 0x8000
local status = ffi.new("tidegate_statx")

local source = assert(io.open("/srv/prepared/index.json"))
local index = require("cjson").decode(source:read("*a"))
source:close()

local M = { page_parts = index.page_parts }

-- A regular file's ETag, without the quotes.
function M.version(path)
    if C.statx(AT_FDCWD, ngx.var.document_root .. path, 0, STATX_BASIC_STATS, status) ~= 0 then return nil end
    if bit.band(status.mode, S_IFMT) ~= S_IFREG then return nil end
    return ("%x-%x"):format(tonumber(status.modified), tonumber(status.size))
end

function M.was_baked(path)
    return index.files[path] ~= nil
end

-- Nothing, if the file has changed since, as under `up --watch`.
function M.notes(path, version)
    local file = index.files[path]
    if file and file[1] == version then return { is_compressed = file[2], has_hashed_name = file[3] } end
end

-- Whether httpd may treat the file otherwise than nginx would. The bake notes only harmless .htaccess files.
function M.may_be_guarded(path)
    for after_slash in path:gmatch("/()") do
        local rules = path:sub(1, after_slash - 1) .. ".htaccess"
        local version = M.version(rules)
        if version and not M.notes(rules, version) then return true end
    end
    return false
end

return M
