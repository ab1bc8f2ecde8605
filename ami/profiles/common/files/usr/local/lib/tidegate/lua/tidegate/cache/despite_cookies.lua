-- What the cache may do for a request that has personal cookies.
local request = require("tidegate.cache.request")
local settings = require("tidegate.settings").cache

local re_find = ngx.re.find

local function shared_with_status(status)
    return function(page)
        return page.status == status and not (page.headers.vary or ""):lower():find("cookie", 1, true)
    end
end

-- Browsers ask for these by themselves, and every visitor gets the same.
local PUBLIC_FILE = { may_build = true, takes = function() return true end }
-- The app may serve the file to its owner, so only the news that there is none is shared.
local MISSING_FILE = { may_build = true, takes = shared_with_status(404) }
-- A URL that the cache does not hold may be a checkout or a one-time link, so the visitor asks for it in person.
local IDLE_SESSION = { takes = shared_with_status(200) }

-- Returns which pages the request `takes`, and whether it `may_build` one. Or nil if it must go to the app.
return function()
    local path = request.path(ngx.var.request_uri)
    return re_find(path, settings.public_files, "jos") and PUBLIC_FILE
        or re_find(path, settings.missing_files, "jos") and MISSING_FILE
        or request.has_only_idle_cookies() and IDLE_SESSION
        or nil
end
