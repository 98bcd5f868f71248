complete --keep-order --exclusive --command offload --arguments "(OFFLOAD_COMPLETE=fish offload -- (commandline --current-process --tokenize --cut-at-cursor) (commandline --current-token))"
