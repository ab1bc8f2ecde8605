-- A regular file's size and times.
local C = require("tidegate.libc")
local ffi = require("ffi")

-- Unlike stat's, this structure is the same on every architecture.
ffi.cdef([[
typedef struct {
    uint32_t before_mode[7]; uint16_t mode, spare; uint64_t inode, size, before_times[6];
    int64_t changed; uint32_t changed_ns, reserved; int64_t modified; uint64_t rest[17];
} tidegate_statx;
int statx(int folder, const char *path, int flags, unsigned int mask, tidegate_statx *result);
]])
local AT_FDCWD, AT_EMPTY_PATH, STATX_BASIC_STATS, S_IFMT, S_IFREG = -100, 0x1000, 0x7ff, 0xf000, 0x8000
local status = ffi.new("tidegate_statx")

-- Nil unless it is a regular file. The next call overwrites the result.
local function read(folder, path, flags)
    if C.statx(folder, path, flags, STATX_BASIC_STATS, status) ~= 0 then return nil end
    if bit.band(status.mode, S_IFMT) ~= S_IFREG then return nil end
    return status
end

local M = {}

function M.of_path(path)
    return read(AT_FDCWD, path, 0)
end

function M.of_open_file(file)
    return read(file, "", AT_EMPTY_PATH)
end

return M
