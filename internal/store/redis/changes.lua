-- ARGV[2] is a revision. The reply is the identity, the revision, "complete" or
-- "partial", and then pairs of a key and its value, which is empty if deleted.
local since = tonumber(ARGV[2])
local reply = {identity, tostring(revision), 'partial'}
local function add(key, value)
  reply[#reply + 1] = key
  reply[#reply + 1] = value
end

-- A Redis replica that lags would pass for a store that was rolled back. Only a
-- write tells it from a primary, and this one changes nothing.
if since > revision then
  local probe = redis.pcall('HDEL', hash, '#0')
  if type(probe) == 'table' and string.find(probe.err, 'READONLY', 1, true) then
    return redis.error_reply('READONLY the server is a replica and lags, so connect to the primary')
  end
end

-- touched returns the keys written after since, or nil if the journal does not tell.
local function touched()
  if since == 0 or since > revision or revision - since > history then
    return nil
  end
  local keys = {}
  for commit = since + 1, revision do
    local sound, list = pcall(cjson.decode, redis.call('HGET', hash, '#' .. commit))
    if not sound or type(list) ~= 'table' then
      return nil
    end
    for _, key in ipairs(list) do
      keys[key] = true
    end
  end
  return keys
end

local keys = touched()
if keys then
  for key in pairs(keys) do
    add(key, redis.call('HGET', hash, key) or '')
  end
  return reply
end

reply[3] = 'complete'
local fields = redis.call('HGETALL', hash)
for i = 1, #fields, 2 do
  if string.find(fields[i], '/', 1, true) then
    add(fields[i], fields[i + 1])
  end
end
return reply
