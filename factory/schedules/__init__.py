"""Text that has cron or Kubernetes run a command again and again."""
