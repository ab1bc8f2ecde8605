-- Keeps the app's replies out of CloudFront, under the paths where it stores files.
local M = {}

local FOR_SHARED_CACHES =
    [[(?:^|,)\s*(?:public|private|s-maxage|stale-if-error)\s*(?:=\s*(?:"[^"]*"|[^,]*))?\s*(?=,|$)]]

-- stacks/distribution.py adds this header to each request whose reply CloudFront might store.
function M.may_store()
    return ngx.var.http_tidegate_edge ~= nil
end

-- CloudFront neither stores such a reply nor gives it to the requests that waited behind this one. For an error it
-- reads only the lifetime, hence s-maxage. What the app told browsers still stands.
function M.keep_out()
    if not M.may_store() then return end
    local sent = ngx.header["cache-control"] or ""
    if type(sent) == "table" then sent = table.concat(sent, ", ") end
    local rest = ngx.re.gsub(sent, FOR_SHARED_CACHES, "", "joi"):gsub("^[, ]+", "")
    ngx.header["cache-control"] = "private, s-maxage=0" .. (rest ~= "" and ", " .. rest or "")
end

return M
