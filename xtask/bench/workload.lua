-- A little of everything, in proportions that the seed picks.
math.randomseed(tonumber((...)))

local function words(count)
  local list = {}
  for index = 1, count do
    list[index] = string.char(math.random(97, 122)):rep(math.random(40))
  end
  return list
end

local jobs = {
  function(size) table.sort(words(size)) end,
  function(size) table.sort(words(size), function(a, b) return #a < #b end) end,
  function(size) return table.concat(words(size), " "):gsub("%a+", string.upper) end,
  function(size) for word in table.concat(words(size), ","):gmatch("[^,]+") do word:reverse() end end,
  function(size) for index = 1, size do string.format("%5d %s %.2f", index, {}, math.sin(index)) end end,
  function(size) for index = 1, size do string.unpack("<i4z", string.pack("<i4z", index, "packed")) end end,
  function(size) for index = 1, size do pcall(error, index) end end,
  function(size) for index = 1, size do utf8.len(utf8.char(index + 200)) end end,
  function(size) return load("return " .. ("1 + "):rep(size % 150) .. "1")() end,
  function(size)
    local counter = coroutine.wrap(function() for index = 1, size do coroutine.yield(index) end end)
    while counter() do end
  end,
  function(size)
    local squares = setmetatable({}, { __index = function(_, key) return key * key end })
    for index = 1, size do squares[index] = math.sqrt(squares[index + 1]) end
    collectgarbage()
  end,
}

for _ = 1, math.random(3, 12) do
  jobs[math.random(#jobs)](math.random(300))
end
