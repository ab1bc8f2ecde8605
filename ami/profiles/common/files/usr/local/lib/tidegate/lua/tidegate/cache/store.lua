-- Entries and their locks in memcached, with the node's shared memory for when that fails.
--
-- A page has no expiry. Its lock is "fresh" for the page's lifetime, and "building" while one request
-- in the fleet fetches it. "building" is a short lease that the builder renews, so a dead one frees it.
local entries = require("tidegate.cache.entry")
local ledger_sync = require("tidegate.cache.ledger_sync")
local memcached = require("tidegate.cache.memcached")
local settings = require("tidegate.settings").cache

local fallback, node_locks = ngx.shared.tidegate_pages, ngx.shared.tidegate_locks

local M = {}

M.LEASE_SECONDS = 4
-- memcached's default item holds 1 MiB, its own overhead included.
local PIECE_BYTES = 1000 * 1000
local PASS_SECONDS = 3600
local FRESH, BUILDING, FAILED = "fresh", "building", "failed"

-- A release's keys are its own, so it never serves HTML that names another release's assets.
local function name_of(kind, key)
    return kind .. ":" .. ngx.md5(settings.namespace .. key)
end

local function piece_name(name, number)
    return number == 1 and name or name .. ":" .. number
end

-- Each piece starts with the entry's birth, so that pieces of two builds are never joined.
local function add_pieces(commands, name, entry, encoded)
    local count = math.ceil(#encoded / PIECE_BYTES)
    local label, lifetime = ("%d %d "):format(entry.born, count), entry.pass and PASS_SECONDS or 0
    for number = count, 1, -1 do
        local piece = count == 1 and encoded or encoded:sub((number - 1) * PIECE_BYTES + 1, number * PIECE_BYTES)
        commands[#commands + 1] = { "set", piece_name(name, number), { label, piece }, lifetime }
    end
end

local function read_pieces(name, first)
    local label, count = first:match("^(%d+ (%d+) )")
    if not label then return nil end
    local pieces = { first:sub(#label + 1) }
    for number = 2, tonumber(count) do
        local _, piece = next(memcached.call("gets", { piece_name(name, number) }) or {})
        if not piece or piece.value:sub(1, #label) ~= label then return nil end
        pieces[number] = piece.value:sub(#label + 1)
    end
    return entries.decode(pieces[2] and table.concat(pieces) or pieces[1])
end

-- Returns the newest entry, and the lock as it was just before: `claim` needs that. With `claims`, a lock that
-- nobody has is taken in the same round trip, and the third result says so.
function M.read(key, claims)
    local name, lock_name = name_of("page", key), name_of("lock", key)
    local commands = { { "gets", { lock_name, name } } }
    if claims then commands[2] = { "add", lock_name, BUILDING, M.LEASE_SECONDS } end
    local results = ledger_sync.is_current() and memcached.pipeline(commands) or {}
    local found = results[1] or {}
    if results[2] then node_locks:set(lock_name, true, M.LEASE_SECONDS) end
    local fleets, ours = found[name] and read_pieces(name, found[name].value), fallback:get(name)
    ours = ours and entries.decode(ours)
    return (ours and not (fleets and fleets.born >= ours.born)) and ours or fleets, found[lock_name], results[2]
end

-- `writes` lists keys with their entries. Returns the result of the `last` command, which is sent after them.
local function write(writes, last)
    local commands, written = {}, {}
    for number, each in ipairs(writes) do
        local name, encoded = name_of("page", each[1]), entries.encode(each[2])
        written[number] = { name = name, encoded = encoded, first = #commands + 1 }
        add_pieces(commands, name, each[2], encoded)
        written[number].last = #commands
    end
    commands[#commands + 1] = last
    local results = memcached.pipeline(commands)
    for _, each in ipairs(written) do
        local is_whole = true
        for number = each.first, each.last do is_whole = is_whole and results[number] end
        if is_whole then fallback:delete(each.name) else fallback:set(each.name, each.encoded) end
    end
    return results[#commands]
end

-- Tells memcached that pages which this worker serves by itself are in use. If memcached has lost one or
-- is away, it is written again, for other workers to find.
function M.keep(pages)
    local touches, owners = {}, {}
    for _, entry in ipairs(pages) do
        local name = name_of("page", entry.here.key)
        for number = 1, math.max(1, math.ceil(#(entry.body or "") / PIECE_BYTES)) do
            touches[#touches + 1] = { "touch", piece_name(name, number), 0 }
            owners[#touches] = entry
        end
    end
    local results, written = touches[1] and memcached.pipeline(touches), {}
    for number, entry in ipairs(owners) do
        if not (results[number] or written[entry]) then
            local key = entry.here.key
            local stored = M.read(key)
            if not stored or stored.born <= entry.born then write({ { key, entry } }) end
            written[entry] = true
        end
    end
end

-- Whether the caller may build the page. A "fresh" lock is taken over too, since the caller has seen
-- that its page is evicted, purged or expired; comparing the lock's version lets only one do so.
function M.claim(key, lock)
    local name = name_of("lock", key)
    if lock and lock.value == BUILDING or not node_locks:add(name, true, M.LEASE_SECONDS) then return false end
    local won
    if lock then
        won = memcached.call("cas", name, BUILDING, M.LEASE_SECONDS, lock.version)
    else
        won = memcached.call("add", name, BUILDING, M.LEASE_SECONDS)
    end
    if won == nil then
        -- No fleet lock to show whether another worker finished between our read and now.
        local finished_at = node_locks:get(name .. ":done")
        won = not finished_at
    end
    if not won then node_locks:delete(name) end
    return won
end

function M.renew(key)
    local name = name_of("lock", key)
    node_locks:set(name, true, M.LEASE_SECONDS)
    memcached.call("set", name, BUILDING, M.LEASE_SECONDS)
end

-- Stores what was built, and frees the lock.
-- Never by a delete: a reader who saw no lock before the build could then add one, and build again.
function M.release(key, writes, fresh_seconds, has_failed)
    local name, seconds = name_of("lock", key), math.max(2, math.ceil(fresh_seconds or 0))
    if not write(writes, { "set", name, has_failed and FAILED or FRESH, seconds }) then
        node_locks:set(name .. ":done", true, 0.005)
    end
    node_locks:delete(name)
end

-- For this node's other workers alone.
function M.put_on_node(writes)
    for _, each in ipairs(writes) do fallback:set(name_of("page", each[1]), entries.encode(each[2])) end
end

function M.has_failed(lock)
    return lock and lock.value == FAILED
end

return M
