-- The pages that are read most, noted in memcached for warming and the next release to build first.
local memcached = require("tidegate.cache.memcached")

local M = { SECONDS = 5 }

local NAME = "tidegate:popular"
local MAX_PAGES = 200
local uses, has_news = {}, false

function M.add(sample)
    for _, entry in ipairs(sample) do
        local key = entry.here.key
        local is_page = entry.vary or entry.body and entry.status < 400
        if is_page and not key:find("\n", 1, true) then uses[key], has_news = entry.here.uses, true end
    end
end

-- Each worker sees a fair sample of the traffic, so the last to write speaks for all.
function M.note()
    if not has_news then return end
    has_news = false
    local keys = {}
    for key in pairs(uses) do keys[#keys + 1] = key end
    table.sort(keys, function(a, b) return uses[a] > uses[b] end)
    for number = MAX_PAGES + 1, #keys do uses[keys[number]] = nil end
    memcached.call("set", NAME, table.concat(keys, "\n", 1, math.min(#keys, MAX_PAGES)))
end

-- A host and a URL on each line.
function M.recall()
    local found = (memcached.call("gets", { NAME }) or {})[NAME]
    return found and found.value or ""
end

return M
