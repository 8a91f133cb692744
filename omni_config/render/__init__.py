"""Shows a resolved deployment to people."""
