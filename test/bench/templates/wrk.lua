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

-- prepare makes wrk cycle through count requests, spread over the hosts.
local function prepare(count, hosts, hostFormat)
  local requests, at = {}, 0
  math.randomseed(1)
  for i = 1, count do
    local other = math.random(i)
    requests[i] = requests[other]
    requests[other] = wrk.format(nil, nil, { Host = string.format(hostFormat, i % hosts) })
  end
  request = function()
    at = at % count + 1
    return requests[at]
  end
end

function init(args)
  local replySize, bodySize, heads, hosts = tonumber(args[1]), tonumber(args[2]), tonumber(args[3]), tonumber(args[4])
  -- For response, wrk copies each body, which for large ones costs more than any
  -- proxy. Without it, wrk still counts the statuses from 400 on.
  if replySize > 65536 then
    response = nil
  end
  if bodySize > 0 then
    wrk.method, wrk.body = "POST", string.rep("x", bodySize)
  end
  if heads > 0 then
    prepare(heads, hosts, args[5])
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
