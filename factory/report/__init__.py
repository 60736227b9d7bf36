"""The pages that show a release, or a preview of one."""
