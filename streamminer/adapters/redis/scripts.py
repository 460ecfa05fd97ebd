"""The store's Lua scripts.

Redis does not roll a script back, so each reads all its keys, which also checks their types,
before its first write. The ``#!lua`` line makes a full server refuse a script before it starts,
unless its flags allow it. Only ``APPEND`` is refused: the others replace what is there, and a miner
needs them in order to trim. Offsets are stored as the text they came in.
"""

SET_FIELDS = """#!lua flags=allow-oom
redis.call('HSET', KEYS[1], unpack(ARGV))
"""

ADD_NAME = """#!lua flags=allow-oom
redis.call('SADD', KEYS[1], ARGV[1])
"""

OPEN_LOG = """#!lua flags=allow-oom
local head, log = KEYS[1], KEYS[2]
local start, topic_end = ARGV[1], ARGV[2]
if redis.call('HLEN', head) == 0 then
  redis.call('UNLINK', log)
  redis.call('HSET', head, 'first', start, 'next', start,
    'topic_end', topic_end, 'backlog_end', topic_end, 'source', ARGV[3])
end
return redis.call('HGETALL', head)
"""

APPEND = """#!lua
local head, log = KEYS[1], KEYS[2]
local expected, start, stop, topic_end, member, source = unpack(ARGV, 1, 6)
local now = redis.call('HMGET', head, 'next', 'topic_end', 'last_start', 'source')
local stored = redis.call('ZCOUNT', log, expected, expected)
local replaces = tonumber(start) < tonumber(expected)
if now[1] ~= expected or (now[4] or '') ~= source then return 0 end
if replaces and (stored == 0 or now[3] ~= start) then return 0 end

local fields = {'next', stop, 'last_start', start}
if tonumber(topic_end) > tonumber(now[2]) then
  fields[5], fields[6] = 'topic_end', topic_end
end
for i = 7, #ARGV, 2 do
  local sum = (redis.call('HGET', head, ARGV[i]) or 0) + ARGV[i + 1]
  table.insert(fields, ARGV[i])
  table.insert(fields, string.format('%d', sum))
end

if replaces then redis.call('ZREMRANGEBYSCORE', log, expected, expected) end
redis.call('ZADD', log, stop, member)
redis.call('HSET', head, unpack(fields))
return 1
"""

URGENT_APPEND = APPEND.replace("#!lua", "#!lua flags=allow-oom")

MEND = """#!lua flags=allow-oom
local head, log = KEYS[1], KEYS[2]
local now = redis.call('HMGET', head, 'first', 'next', 'source')
redis.call('ZCARD', log)
if now[1] ~= ARGV[1] or now[2] ~= ARGV[2] or (now[3] or '') ~= ARGV[3] then return 0 end

local stop, topic_end, backlog_end, source, filler_end, filler = unpack(ARGV, 4)
redis.call('ZREMRANGEBYSCORE', log, '(' .. stop, '+inf')
if filler then redis.call('ZADD', log, filler_end, filler) end
redis.call('HSET', head, 'next', stop, 'topic_end', topic_end, 'backlog_end', backlog_end,
  'source', source, 'last_start', '')
return 1
"""

NOTE_END = """#!lua flags=allow-oom
local now = redis.call('HMGET', KEYS[1], 'topic_end', 'source')
if now[1] and (now[2] or '') == ARGV[2] and tonumber(ARGV[1]) > tonumber(now[1]) then
  redis.call('HSET', KEYS[1], 'topic_end', ARGV[1])
end
"""

NOTE_SEEN = """#!lua flags=allow-oom
if redis.call('HLEN', KEYS[1]) > 0 then
  redis.call('HSET', KEYS[1], 'seen_us', ARGV[1], 'held', ARGV[2])
end
"""

TRIM = """#!lua flags=allow-oom
local head, log = KEYS[1], KEYS[2]
local last_end = redis.call('ZRANGE', log, ARGV[1], '-inf', 'BYSCORE', 'REV',
  'LIMIT', 0, 1, 'WITHSCORES')[2]
if last_end and redis.call('HLEN', head) > 0 then
  redis.call('ZREMRANGEBYSCORE', log, '-inf', ARGV[1])
  redis.call('HSET', head, 'first', string.format('%d', last_end))
end
"""

# The private hash holds the sizes of the public ones, which shows when those have been deleted.
CLAIM = """#!lua flags=allow-oom
local private, window, counts = KEYS[1], KEYS[2], KEYS[3]
local left = redis.call('HMGET', private, 'window_size', 'counts_size')
local window_size, counts_size = redis.call('HLEN', window), redis.call('HLEN', counts)
if tonumber(left[1]) ~= window_size or tonumber(left[2]) ~= counts_size then
  redis.call('UNLINK', window, counts)
  redis.call('HSET', private, 'window_size', 0, 'counts_size', 0)
end
redis.call('HSET', private, 'token', ARGV[1])
"""

WRITE_SEGMENT = """#!lua flags=allow-oom
local private, window, counts = KEYS[1], KEYS[2], KEYS[3]
local whole, expected, token, checkpoint = unpack(ARGV, 1, 4)
local left = redis.call('HMGET', private, 'token', 'window_size', 'counts_size')
local window_size = redis.call('HLEN', window)
for shelf = 4, #KEYS do redis.call('HLEN', KEYS[shelf]) end
if left[1] ~= expected then
  return 0
elseif whole == '1' then
  redis.call('UNLINK', counts)
elseif tonumber(left[2]) ~= window_size or tonumber(left[3]) ~= redis.call('HLEN', counts) then
  return 0
end

local function apply(command, key, packed)
  for _, arguments in ipairs(cmsgpack.unpack(packed)) do
    redis.call(command, key, unpack(arguments))
  end
end
apply('HSET', window, ARGV[5])
apply('HDEL', counts, ARGV[6])
apply('HSET', counts, ARGV[7])
for shelf = 4, #KEYS do
  apply('HDEL', KEYS[shelf], ARGV[2 * shelf])
  apply('HSET', KEYS[shelf], ARGV[2 * shelf + 1])
end
redis.call('HSET', private, 'token', token, 'checkpoint', checkpoint,
  'window_size', redis.call('HLEN', window), 'counts_size', redis.call('HLEN', counts))
return 1
"""

# Not MULTI, which a full server refuses even for reads.
READ_SEGMENT = """#!lua flags=no-writes
local private, window, counts = KEYS[1], KEYS[2], KEYS[3]
local with_counts = ARGV[1] == '1'
local left = redis.call('HMGET', private, 'token', 'checkpoint', 'window_size', 'counts_size')
if left[3] == '0' or tonumber(left[3]) ~= redis.call('HLEN', window)
    or (with_counts and tonumber(left[4]) ~= redis.call('HLEN', counts)) then
  return false
end
return {left[1], left[2], redis.call('HGETALL', window),
  cmsgpack.pack(with_counts and redis.call('HGETALL', counts) or {})}
"""
