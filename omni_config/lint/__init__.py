"""`omni-config check` over many files: finding them, their settings, and fixing them."""
