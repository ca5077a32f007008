"""Starting, following and looking at runs."""
