vim.bo.commentstring = '// %s'
vim.bo.expandtab = true
vim.bo.shiftwidth = 2
vim.bo.omnifunc = 'v:lua.vim.lsp.omnifunc'

local config = { name = 'rewrite', cmd = { vim.g.rewrite_command or 'rewrite', 'lsp' } }
if vim.lsp.start then
  vim.lsp.start(config)
else
  -- Before Neovim 0.8, sharing one server among buffers is up to us.
  local running = vim.g.rewrite_client and vim.lsp.get_client_by_id(vim.g.rewrite_client)
  vim.g.rewrite_client = running and running.id or vim.lsp.start_client(config)
  vim.lsp.buf_attach_client(0, vim.g.rewrite_client)
end
