-- The start of each script on the documents. KEYS[1] is one hash, so that no
-- eviction or flush can take a part of the store and leave its identity:
--   format, identity, revision
--   KIND/NAME   "VERSION:DATA"
--   #REVISION   a JSON list of the documents which that commit touched
-- ARGV[1] is the identity for a store that has none.
local hash, history = KEYS[1], 1000

local format, identity, revision = unpack(redis.call('HMGET', hash, 'format', 'identity', 'revision'))
if not format and redis.call('EXISTS', hash) == 0 then
  format, identity, revision = '1', ARGV[1], '0'
  redis.call('HSET', hash, 'format', format, 'identity', identity, 'revision', revision)
end
revision = tonumber(revision)
if format and format ~= '1' then
  return redis.error_reply('ERR the store has format ' .. format .. ', and this Sluice knows only 1, so upgrade it')
elseif not (format and identity and revision) then
  return redis.error_reply('ERR the key ' .. hash .. ' is damaged or not a store, and is left as it is')
end
