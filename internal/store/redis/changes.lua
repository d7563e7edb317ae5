-- ARGV[2] is a revision. The reply is the identity, the revision, "complete" or
-- "partial", and then pairs of a key and its value, which is empty if deleted.
local since = tonumber(ARGV[2])
local reply = {identity, tostring(revision), 'partial'}
local function add(key, value)
  reply[#reply + 1] = key
  reply[#reply + 1] = value
end

if since == 0 or since > revision or revision - since > history then
  reply[3] = 'complete'
  local fields = redis.call('HGETALL', hash)
  for i = 1, #fields, 2 do
    if string.find(fields[i], '/', 1, true) then
      add(fields[i], fields[i + 1])
    end
  end
  return reply
end

local listed = {}
for commit = since + 1, revision do
  for _, key in ipairs(cjson.decode(redis.call('HGET', hash, '#' .. commit))) do
    if not listed[key] then
      listed[key] = true
      add(key, redis.call('HGET', hash, key) or '')
    end
  end
end
return reply
