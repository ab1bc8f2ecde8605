-- The first thing that nginx does with a request: answer it from this worker's memory, if it can.
local counters = require("tidegate.cache.counters")
local lookup = require("tidegate.cache.lookup")
local memory = require("tidegate.cache.memory")
local reply = require("tidegate.cache.reply")
local request = require("tidegate.cache.request")
local shortcuts = require("tidegate.cache.shortcuts")

local HIT = "Tidegate; hit"

-- Nothing yields before its last use, so one table serves every request.
local asked = {}

return function()
    if not request.read_headers(asked) then return end
    local form = asked.is_plain and shortcuts.find(asked, reply.codings(asked))
    -- nginx ends a request whose reply has begun, which costs less than ngx.exit.
    if form then
        memory.use(form.here)
        counters.hits = counters.hits + 1
        reply.form(form, HIT)
        return
    end
    if not request.read_url(asked) then return end
    local _, page, varies = lookup.find(asked)
    if not (page and page.body and ngx.now() < page.fresh_until) then return end
    if page.status ~= 200 and (asked.tracking or page.is_unconfirmed) then return end
    memory.use(page.here)
    counters.hits = counters.hits + 1
    if asked.is_plain and not (asked.tracking or varies) and page.status == 200 then
        local kept, max_uses = reply.kept_form(page, asked)
        if kept then shortcuts.add(asked, reply.codings(asked), page, kept, max_uses) end
    end
    reply.page(page, asked, HIT)
end
