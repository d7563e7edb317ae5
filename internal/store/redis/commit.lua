-- ARGV[2] is the channel, and ARGV[3] and ARGV[4] are the head that was seen. Each
-- write follows as its key, version, operation and data. The reply is the
-- identity, the revision and the outcome.
local seen = tonumber(ARGV[4])
if seen > 0 and (ARGV[3] ~= identity or seen > revision) then
  return {identity, tostring(revision), 'replaced'}
end
for i = 5, #ARGV, 4 do
  -- A value that was damaged by hand counts as version 1, so that it can be deleted.
  local value = redis.call('HGET', hash, ARGV[i])
  if (value and (string.match(value, '^([1-9]%d*):') or '1') or '0') ~= ARGV[i + 1] then
    return {identity, tostring(revision), 'conflict'}
  end
end

-- A server that is out of memory refuses a script's first write or none, and never refuses a delete.
revision = revision + 1
redis.call('HSET', hash, 'revision', revision)
local touched = {}
for i = 5, #ARGV, 4 do
  if ARGV[i + 2] == 'put' then
    redis.call('HSET', hash, ARGV[i], revision .. ':' .. ARGV[i + 3])
  elseif ARGV[i + 2] == 'delete' then
    redis.call('HDEL', hash, ARGV[i])
  end
  if ARGV[i + 2] ~= 'check' then
    touched[#touched + 1] = ARGV[i]
  end
end
redis.call('HSET', hash, '#' .. revision, #touched > 0 and cjson.encode(touched) or '[]')
redis.call('HDEL', hash, '#' .. (revision - history))

-- The commit stands even if an ACL forbids the channel. The replicas then poll.
redis.pcall('PUBLISH', ARGV[2], revision)
return {identity, tostring(revision), 'done'}
