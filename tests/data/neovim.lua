-- Edits a rule file as a user would, through the plugin, and writes down what the server answers.
local seen = {}

local function note(what, value)
  table.insert(seen, what .. ': ' .. value)
end

local function ask(method, params)
  params.textDocument = { uri = vim.uri_from_bufnr(0) }
  local _, answer = next(assert(vim.lsp.buf_request_sync(0, 'textDocument/' .. method, params, 30000)))
  return assert(answer.result, method)
end

-- The position just after the first occurrence of a text.
local function after(text)
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local _, last = line:find(text, 1, true)
    if last then
      return { position = { line = number - 1, character = vim.fn.strchars(line:sub(1, last)) } }
    end
  end
  error('the buffer lacks ' .. text)
end

local function await_diagnostics(count)
  assert(vim.wait(30000, function() return #vim.diagnostic.get(0) == count end), vim.inspect(vim.diagnostic.get(0)))
  for _, diagnostic in ipairs(vim.diagnostic.get(0)) do
    note('diagnostic', string.format('%d:%d %s', diagnostic.lnum + 1, diagnostic.col + 1, diagnostic.message))
  end
end

local function complete(text)
  local labels = vim.tbl_map(function(item) return item.label end, ask('completion', after(text)).items)
  note('completion of ' .. text, table.concat(labels, ' '))
end

local function define(text)
  local place = ask('definition', after(text))
  local file = vim.uri_to_fname(place.uri)
  note('definition of ' .. text, vim.fn.fnamemodify(file, ':t') .. ': ' .. vim.fn.readfile(file)[place.range.start.line + 1])
end

local function session()
  await_diagnostics(1)
  note('highlight', vim.fn.synIDattr(vim.fn.synID(5, 1, 1), 'name'))
  vim.cmd('%s/S_MVO/S_MOV/')
  await_diagnostics(0)
  complete('V_MUL_LO_U32_e')
  complete('e64 { ')
  complete('popc')
  complete('?d = S_MOV_B32 ?')
  complete('has(dl')
  note('hover', ask('hover', after('popc')).contents.value)
  note('hover', ask('hover', after('where is_sm')).contents.value)
  note('hover', ask('hover', after('V_MUL_LO')).contents.value)
  define('where is_sm')
  define('popcount(?c')
  define('in si-shr')
  note('symbols', table.concat(vim.tbl_map(function(symbol) return symbol.name end, ask('documentSymbol', {})), ' '))
  vim.lsp.util.apply_text_edits(ask('formatting', { options = { tabSize = 2, insertSpaces = true } }), vim.api.nvim_get_current_buf(), 'utf-16')
  vim.cmd('write')
end

local finished, problem = pcall(session)
if not finished then
  note('failure', tostring(problem))
end
vim.fn.writefile(vim.split(table.concat(seen, '\n'), '\n'), 'seen.txt')
vim.cmd('qall!')
