"""An output folder: publishing a release with its data card, the history, and checking for damage."""
