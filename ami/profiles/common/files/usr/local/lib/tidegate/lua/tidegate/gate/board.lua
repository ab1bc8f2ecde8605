-- The gate's state, in memory that all of nginx's workers share.
--
-- Each worker writes only its own row, so there are no locks, and a worker that replaces a killed one
-- frees its slots by clearing that row.
local ffi = require("ffi")
local settings = require("tidegate.settings").gate

local M = {}

-- Requests are shared out fairly between these.
M.VISITOR, M.COOKIE, M.EDITOR, M.REBUILD = 0, 1, 2, 3
M.LAST_CLASS = 3
-- The length of a row's `admitted`.
M.TICKS = 32

ffi.cdef([[
void *mmap(void *address, size_t length, int protection, int flags, int descriptor, long offset);
typedef struct {
    double busy[4], waiting[4], oldest[4];
    /* The sums of the times at which the busy requests began, and at which the waiting ones arrived. */
    double busy_since, waiting_since;
    /* The same for the busy requests that only use spare time, and the seconds of those that have ended. */
    double spare, spare_since, spare_seconds;
    /* When this worker last polled its queues. */
    double awake_at;
    /* The busy requests, by the tick in which they were admitted. A ring, for gate.memory. */
    struct { double tick, count; } admitted[32];
    /* Totals since nginx started. `deferred` counts the times that a slot was free but memory was not. */
    double served, service_seconds, refused, deferred, wait_seconds, reply_bytes, waits[16];
} tidegate_row;
typedef struct {
    double limit, limit_until, cpu_short_until;
    /* For each class, when a request last got in without a real wait. */
    double quick_at[4];
    /* For gate.memory. `room` is how many reservations the free memory covers. */
    struct { double tick, tick_at, room, measured_at, runnable, scanned_tick, pause, next_scan_at; } memory;
    tidegate_row rows[1024];
} tidegate_board;
]])

local READ_WRITE, SHARED_ANONYMOUS = 0x3, 0x21
local board = ffi.cast("tidegate_board *",
    ffi.C.mmap(nil, ffi.sizeof("tidegate_board"), READ_WRITE, SHARED_ANONYMOUS, -1, 0))
board.limit = settings.safe_limit
M.quick_at, M.memory, M.rows = board.quick_at, board.memory, board.rows

-- Without word from the agent for this long, the gate falls back to a limit that is always safe.
local LIMIT_SECONDS = 10
-- Times are small numbers, so that their sums stay exact to a fraction of a millisecond.
local EPOCH = ngx.time()

function M.now()
    return ngx.now() - EPOCH
end

function M.join()
    M.last_row = ngx.worker.count() - 1
    local own = board.rows[ngx.worker.id()]
    for class = 0, M.LAST_CLASS do own.busy[class], own.waiting[class] = 0, 0 end
    own.busy_since, own.waiting_since, own.spare, own.spare_since = 0, 0, 0, 0
    ffi.fill(own.admitted, ffi.sizeof(own.admitted))
    M.own = own
end

function M.set_limit(limit, is_cpu_short)
    board.limit, board.limit_until = limit, M.now() + LIMIT_SECONDS
    board.cpu_short_until = is_cpu_short and board.limit_until or 0
end

function M.is_cpu_short()
    return M.now() < board.cpu_short_until
end

function M.limit()
    return M.now() < board.limit_until and board.limit or math.min(board.limit, settings.safe_limit)
end

-- `field` is "busy" or "waiting".
function M.count(field, class)
    local count = 0
    for row = 0, M.last_row do
        local counts = board.rows[row][field]
        count = count + (class and counts[class] or counts[0] + counts[1] + counts[2] + counts[3])
    end
    return count
end

function M.note_wait(seconds)
    local bucket = 0
    while settings.wait_bounds[bucket + 1] and seconds > settings.wait_bounds[bucket + 1] do bucket = bucket + 1 end
    M.own.waits[bucket] = M.own.waits[bucket] + 1
end

-- Charges the pool for a reply that the app made.
function M.note_bytes(bytes)
    M.own.reply_bytes = M.own.reply_bytes + bytes
end

local function total(field)
    local sum = 0
    for row = 0, M.last_row do sum = sum + board.rows[row][field] end
    return sum
end

function M.report()
    local now, busy, waiting, waits = M.now(), M.count("busy"), M.count("waiting"), {}
    for bucket = 0, #settings.wait_bounds do
        waits[bucket + 1] = 0
        for row = 0, M.last_row do waits[bucket + 1] = waits[bucket + 1] + board.rows[row].waits[bucket] end
    end
    return {
        started = EPOCH,
        at = now,
        limit = M.limit(),
        busy = busy,
        waiting = waiting,
        served = total("served"),
        refused = total("refused"),
        deferred = total("deferred"),
        reply_bytes = total("reply_bytes"),
        service_seconds = total("service_seconds"),
        -- With the requests that are still under way, these give the mean numbers busy and waiting.
        busy_seconds = total("service_seconds") + busy * now - total("busy_since"),
        wait_seconds = total("wait_seconds") + waiting * now - total("waiting_since"),
        spare_seconds = total("spare_seconds") + total("spare") * now - total("spare_since"),
        waits = waits,
    }
end

return M
