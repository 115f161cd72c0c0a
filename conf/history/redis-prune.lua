-- For redis-sync: deletes the names and labels of job archives whose values have expired or been
-- evicted, which PCP would keep for ever. The keys are those of its schema 2.
-- Takes a cursor, 0 at first, and returns the next and how many archives it has deleted.

local HELD = 'linux_cgroups:held'

local function hex(id)
    return (id:gsub('.', function(byte) return string.format('%02x', byte:byte()) end))
end

local function binary(text)
    return (text:gsub('..', function(pair) return string.char(tonumber(pair, 16)) end))
end

-- Takes a member out of an index, and a string out of its map when nothing uses it any more.
local function unindex(index, member, map, id)
    redis.call('SREM', index, member)
    if redis.call('EXISTS', index) == 0 then
        redis.call('HDEL', map, id)
    end
end

local function unindex_labels(owner, series)
    local labels = redis.call('HGETALL', 'pcp:labelvalue:series:' .. hex(owner))
    for i = 1, #labels, 2 do
        local label, value = 'label.' .. hex(labels[i]) .. '.value', labels[i + 1]
        unindex('pcp:series:' .. label .. ':' .. hex(value), series, 'pcp:map:' .. label, value)
    end
end

local function delete_keys(id, kinds)
    for _, kind in ipairs(kinds) do
        redis.call('DEL', 'pcp:' .. kind .. ':series:' .. hex(id))
    end
end

-- The series of one archive share their instances, which must last until each is unindexed.
local function delete_series(all)
    local instances = {}
    for _, series in ipairs(all) do
        for _, id in ipairs(redis.call('SMEMBERS', 'pcp:instances:series:' .. hex(series))) do
            instances[id] = true
        end
    end
    for _, series in ipairs(all) do
        for id in pairs(instances) do
            local name = redis.call('HGET', 'pcp:inst:series:' .. hex(id), 'name')
            if name then
                unindex('pcp:series:inst.name:' .. hex(name), series, 'pcp:map:inst.name', name)
            end
            unindex_labels(id, series)
        end
        unindex_labels(series, series)
        for _, name in ipairs(redis.call('SMEMBERS', 'pcp:metric.name:series:' .. hex(series))) do
            redis.call('SREM', 'pcp:series:metric.name:' .. hex(name), series)
        end
        delete_keys(series, { 'desc', 'metric.name', 'instances', 'labelvalue', 'labelflags' })
    end
    for id in pairs(instances) do
        delete_keys(id, { 'inst', 'labelvalue', 'labelflags' })
    end
end

local function delete_source(source)
    local names = 'pcp:context.name:source:' .. hex(source)
    for _, name in ipairs(redis.call('SMEMBERS', names)) do
        unindex('pcp:source:context.name:' .. hex(name), source, 'pcp:map:context.name', name)
    end
    redis.call('DEL', names)
    redis.call('ZREM', 'pcp:source:location', source)
end

local function prune(archive)
    local id = redis.sha1hex('{"series":"string","value":"' .. archive .. '"}')
    local all = redis.call('SMEMBERS', 'pcp:series:context.name:' .. id)
    for _, series in ipairs(all) do
        if redis.call('EXISTS', 'pcp:values:series:' .. hex(series)) == 1 then
            return 0
        end
    end
    delete_series(all)
    for _, source in ipairs(redis.call('SMEMBERS', 'pcp:source:context.name:' .. id)) do
        delete_source(source)
    end
    redis.call('DEL', 'pcp:series:context.name:' .. id)
    redis.call('HDEL', 'pcp:map:context.name', binary(id))
    redis.call('SREM', HELD, archive)
    return 1
end

local schema = redis.call('GET', 'pcp:version:schema')
if schema and schema ~= '2' then
    return redis.error_reply('cannot prune schema ' .. schema .. ' of pmseries')
end
local page = redis.call('SSCAN', HELD, ARGV[1], 'COUNT', 100)
local deleted = 0
for _, archive in ipairs(page[2]) do
    deleted = deleted + prune(archive)
end
return { page[1], deleted }
