-- wrk by itself takes a redirect for a success, and rounds its figures.
local threads = {}
not2xx = 0

function setup(thread)
  table.insert(threads, thread)
end

function response(status)
  if status < 200 or status > 299 then
    not2xx = not2xx + 1
  end
end

-- For response, wrk copies each body, which for large ones costs more than any
-- proxy. Without it, wrk still counts the statuses from 400 on.
function init(args)
  if tonumber(args[1]) > 65536 then
    response = nil
  end
end

function done(summary, latency)
  local bad, e = 0, summary.errors
  for _, thread in ipairs(threads) do
    bad = bad + thread:get("not2xx")
  end
  io.write(string.format("result: %d requests, %d us, p99 %d us, %d not 2xx, %d socket errors\n",
    summary.requests, summary.duration, latency:percentile(99), math.max(bad, e.status), e.connect + e.read + e.write + e.timeout))
end
