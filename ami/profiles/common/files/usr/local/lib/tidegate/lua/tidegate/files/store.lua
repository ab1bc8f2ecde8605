-- Asks the uploads' nginx for a file of another release, which node/static_files/store.py has kept.
local M = {}

local SOCKET = "unix:/run/tidegate-files/releases.sock"
-- The app may be the one to answer this URL, so a hung mount must cost it little.
local TIMEOUT_MS, RETRY_SECONDS = 1000, 5

local retry_at = 0

function M.has(name)
    if ngx.now() < retry_at then return false end
    local socket = ngx.socket.tcp()
    socket:settimeout(TIMEOUT_MS)
    local line = socket:connect(SOCKET) and socket:send("HEAD /" .. name .. " HTTP/1.0\r\n\r\n") and socket:receive()
    socket:close()
    if not line then retry_at = ngx.now() + RETRY_SECONDS end
    return line and line:find(" 200 ", 1, true) ~= nil
end

return M
